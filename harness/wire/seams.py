"""Find where a gateway has joined a second attempt on to the start of the first, in a chat stream.

No event opens a chat reply, and neither sign of a new one is enough alone: sound servers give each
chunk its own id, or make the id from the clock, or repeat the role. So a "seam" is a chunk whose
id is new although the server mostly keeps its id, or whose role is back after a chunk with none.
A seam begins a second reply if it has both a new id and the role, or if the content starts over.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from harness.wire.draft import Draft, Mark

START = 8  # A text starts over if this many characters come again, or all if there were fewer.


class Seam(NamedTuple):
    at: Mark
    new_id: bool
    has_role: bool
    role_is_back: bool


@dataclass(slots=True)
class Seams:
    found: list[Seam] = field(default_factory=list)
    calls_under_a_used_index: set[int] = field(default_factory=set)
    last_id: object = None
    ids_kept: int = 0  # less those that changed
    sends_roles: bool = False
    last_had_role: bool = False

    def note(self, reply_id: object, has_role: bool, draft: Draft) -> None:
        """Call this for each chunk, before its content is read."""
        new_id = False
        if reply_id:
            if self.last_id:
                new_id = reply_id != self.last_id
                self.ids_kept += -1 if new_id else 1
            self.last_id = reply_id
        role_is_back = has_role and self.sends_roles and not self.last_had_role
        self.sends_roles, self.last_had_role = self.sends_roles or has_role, has_role
        if new_id or role_is_back:
            self.found.append(Seam(draft.mark(), new_id, has_role, role_is_back))

    def show_a_second_reply(self, draft: Draft) -> bool:
        no_content_on_one_side = (Mark(), draft.mark())
        return any(
            (seam.new_id and (seam.has_role or not self.sends_roles))
            or self._starts_over(seam.at, draft.text.parts)
            for seam in self.found
            if (seam.role_is_back or self.ids_kept >= 0) and seam.at not in no_content_on_one_side
        )

    def _starts_over(self, at: Mark, parts: list[str]) -> bool:
        start = "".join(parts[: min(at.text_parts, START)])[:START]
        again = "".join(parts[at.text_parts : at.text_parts + START])
        return bool(start and again.startswith(start)) or at.calls in self.calls_under_a_used_index
