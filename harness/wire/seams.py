"""Find where a gateway has joined a second attempt on to the first, if no event opens a reply.

Neither sign of a new reply is enough alone: sound servers give each chunk its own id, or repeat
the role. So a "seam" is a chunk whose id is new although the server mostly keeps its id, or which
opens again: its role is back after a chunk with none, or its id is new after a finish reason.
A seam begins a second reply if it has both a new id and the role, or if the content starts over.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.verdict import Ending
from harness.wire.draft import SECOND_REPLY, Draft, Mark
from harness.wire.thoughts import OPENING

START = 8  # A text starts over if this many characters come again, or all if there were fewer.
CLOCK = re.compile(r"(?<!\d)\d{10,19}$")  # Some servers end each chunk's id with the time.


class Seam(NamedTuple):
    at: Mark
    new_id: bool
    has_role: bool
    opens_again: bool
    had_ended: bool


@dataclass(slots=True)
class Seams:
    found: list[Seam] = field(default_factory=list)
    last_id: str = ""
    ids_kept: int = 0  # less those that changed
    sends_roles: bool = False
    last_had_role: bool = False


def note_chunk(reply_id: object, has_role: bool, draft: Draft) -> None:
    """Call this for each chunk, before its content is read."""
    seams: Seams = draft.notes.get("seams") or draft.notes.setdefault("seams", Seams())
    new_id = False
    if reply_id and isinstance(reply_id, str):
        if last := seams.last_id:
            new_id = reply_id != last and CLOCK.sub("", reply_id) != CLOCK.sub("", last)
            seams.ids_kept += -1 if new_id else 1
        seams.last_id = reply_id
    role_is_back = has_role and seams.sends_roles and not seams.last_had_role
    seams.sends_roles, seams.last_had_role = seams.sends_roles or has_role, has_role
    if new_id or role_is_back:
        ended = draft.ending is not None
        seams.found.append(Seam(draft.mark(), new_id, has_role, role_is_back or ended, ended))


def look_for_a_second_reply(draft: Draft) -> None:
    seams: Seams = draft.notes.get("seams", Seams())
    for seam in seams.found:
        stands_out = seam.opens_again or seams.ids_kept >= 0
        if seam.at == Mark():  # The first attempt had no content, so nothing is mixed.
            continue
        if seam.at == draft.mark():  # The second has none, but the finish reason may be its own.
            second = seams.ids_kept >= 0 and seam.new_id and seam.has_role and not seam.had_ended
        elif stands_out and seam.new_id and (seam.has_role or not seams.sends_roles):
            second = True
        else:  # Two chunks do not show whether the server keeps its id.
            second = (stands_out or seams.ids_kept == -1) and _starts_over(seam.at, draft)
        if second:
            draft.doubt(Ending.error, SECOND_REPLY)


def _starts_over(at: Mark, draft: Draft) -> bool:
    parts, calls = draft.text.parts, draft.calls
    start = "".join(parts[: min(at.text_parts, START)])[:START]
    again = "".join(parts[at.text_parts : at.text_parts + START])
    if start and again.startswith((start, OPENING)):
        return True
    if not 0 < at.calls < len(calls):
        return False
    return (calls[0].name, calls[0].place) == (calls[at.calls].name, calls[at.calls].place)
