"""What a reply must satisfy to be complete, besides a reason that says so.

Servers and gateways say "finished" of replies that are not. Each rule here looks for one way in
which the body contradicts its reason, and holds in every dialect. A dialect's module notes the
facts in the draft. It calls `draft.doubt` for a contradiction that only its own fields can show.
"""

import re
from collections.abc import Callable
from itertools import pairwise

from harness.verdict import Ending
from harness.wire.draft import Draft
from harness.wire.fields import excerpt

Doubt = tuple[Ending, str] | None
CAPPED = "The reply used all {:,} tokens of its cap."
REFUSED = "The model refused: {}."
REASONS_FOR_A_CALL = ("tool_calls", "function_call", "tool_use")
# A prompt may ask for these tags, so a closed one stays in the text.
OTHER_THOUGHT = re.compile(r"\s*(?:<(thinking|thought|seed:think)>|\[(THINK)\])")


def _refused(draft: Draft) -> Doubt:
    if draft.refusal.parts:
        return Ending.refused, REFUSED.format(excerpt(str(draft.refusal), 400))
    return None


def _used_its_whole_cap(draft: Draft) -> Doubt:
    """A count above the cap proves nothing: such a server ignored the cap, or does not count
    reasoning against it."""
    if draft.cap and draft.output_tokens == draft.cap:
        return Ending.length, CAPPED.format(draft.cap)
    return None


def _left_a_part_open(draft: Draft) -> Doubt:
    for part in draft.open_parts.values():
        return Ending.cut, f"The body stops inside {part}."
    return None


def _lost_a_call(draft: Draft) -> Doubt:
    for reason in (draft.reason, draft.native_reason):
        if reason in REASONS_FOR_A_CALL and not draft.calls:
            return Ending.error, f"The reason is {reason!r}, but no tool call came."
    if not all(call.name for call in draft.calls):
        return Ending.error, "A tool call has no name, so its start was lost."
    return None


def _never_answered(draft: Draft) -> Doubt:
    text = str(draft.text)
    answered = draft.calls or text.strip() or draft.thought.held.strip()
    tag = OTHER_THOUGHT.match(text)
    is_open = draft.thought.is_open or (tag and f"/{tag[1] or tag[2]}" not in text)
    if is_open or ((draft.thought.began or draft.is_reasoning) and not answered):
        return Ending.cut, "The reply stops in the model's reasoning, before any answer."
    return None


def _sent_its_text_again(draft: Draft) -> Doubt:
    """The last piece holds all the others, or each holds the one before. Two pieces, or two
    characters, prove nothing: they may be the digits of 11 or of 2020."""
    if len(pieces := draft.text.parts) < 3 or len(before := "".join(pieces[:-1])) < 3:
        return None
    grows = pieces[0] != pieces[1] and all(b.startswith(a) for a, b in pairwise(pieces))
    if grows or pieces[-1].startswith(before):
        return Ending.error, "The last piece repeats the text before it."
    return None


def _sent_a_call_again(draft: Draft) -> Doubt:
    """Some servers give all calls one index, but then it cannot show that a repeat is meant."""
    calls = [(c.place, c.name, str(c.arguments)) for c in draft.calls if c.place is not None]
    if len(set(calls)) < len(calls):
        return Ending.error, "The same tool call came twice, under the same index."
    return None


def _has_an_unread_choice(draft: Draft) -> Doubt:
    if not (why := unread_choice(draft)):
        return None
    # A terminator can vouch for `unknown`, but not for text with a hole in it.
    has_hole = len(draft.text.parts) > draft.parts_before_others
    return (Ending.error if has_hole else Ending.unknown) if draft.closed else Ending.cut, why


def unread_choice(draft: Draft) -> str:
    """Other choices are alternatives only if each is a whole reply. If not, they may be parts of
    this one: some servers use the index to count their chunks."""
    stands_alone = draft.ending and (draft.text.parts or draft.calls)
    for index, finished in draft.other_choices.items():
        if not (finished and stands_alone):
            return f"Content came under index {index}, and only the choice with index 0 is read."
    return ""


RULES: tuple[Callable[[Draft], Doubt], ...] = (  # The first that finds something decides.
    _refused,
    lambda draft: draft.doubted,
    _used_its_whole_cap,
    _left_a_part_open,
    _lost_a_call,
    _never_answered,
    _sent_its_text_again,
    _sent_a_call_again,
    _has_an_unread_choice,
)


def doubt_about(draft: Draft) -> Doubt:
    return next(filter(None, (rule(draft) for rule in RULES)), None)
