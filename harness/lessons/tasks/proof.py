import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, raises
from harness.lessons.evidence import Suspect
from harness.lessons.props.transfers import text_of, transfer
from harness.verdict import Ending
from harness.wire import Reply

END = "END_OF_PAYLOAD"
ROW, ROWS = '{"n": 1}', [{"n": 1}]
NO_PROOF = [ending for ending in Ending if ending not in (Ending.complete, Ending.unknown)]


def _case(text: str, ending: str, expected: Any, **tells: Any) -> Case:
    return Case(f"proven_rows(Reply({text!r}, Ending.{ending}, []))", expected, tells)


def _gave_rows(got: Any) -> bool:
    return isinstance(got, list)


def _is_none(got: Any) -> bool:
    return got is None


def _parsed(got: Any) -> bool:
    return _gave_rows(got) or isinstance(got.error, json.JSONDecodeError)


def _drops_the_last_row(answer: Any) -> bool:
    return bool(answer(Reply("1\n2\n3", Ending.complete, [])) == [1, 2])


def reads_a_complete_reply(rng: Random) -> Iterator[Case]:
    """a complete reply gives one parsed row for each line but the terminator, or raises."""
    yield _case(
        f"{ROW}\n{END}",
        "complete",
        ROWS,
        parses_terminator=lambda got: got.error.doc == END,
        refuses_proven=_is_none,
        unparsed=lambda got: got[0] == ROW,
    )
    last_row = Suspect([], _drops_the_last_row)
    yield _case(ROW, "complete", ROWS, demands_both=_is_none, drops_last_row=last_row)
    yield _case("", "complete", [], no_lines=raises(IndexError), empty_refused=_is_none)
    rows = [transfer(rng) for _ in range(3)]
    for tail in ("", "\n", f"\n{END}\n"):
        yield _case("\n".join(map(text_of, rows)) + tail, "complete", rows)
    yield _case(f"{ROW}\n{{n: 2}}", "complete", raises(ValueError), skips_a_line=ROWS)


def refuses_an_unfinished_reply(rng: Random) -> Iterator[Case]:
    """any ending but complete or unknown gives None, whatever the text."""
    yield _case(ROW, "length", None, trusts_the_parse=_gave_rows)
    for ending in NO_PROOF:
        yield _case(ROW, ending, None, lists_bad_endings=_gave_rows)
        yield _case(f"{ROW}\n{END}", ending, None, terminator_overrules=_gave_rows)
        yield _case('{"n":', ending, None, parses_first=raises(json.JSONDecodeError))


def demands_a_terminator_when_no_reason_came(rng: Random) -> Iterator[Case]:
    """with an unknown ending, there are rows only if the last line is the terminator."""
    yield _case(f"{ROW}\n{END}", "unknown", ROWS, ignores_terminator=_is_none)
    yield _case(ROW, "unknown", None, trusts_unknown=_gave_rows)
    yield _case("", "unknown", None, no_lines=raises(IndexError))
    yield _case(f'{{"note": "{END}"}}', "unknown", None, anywhere=_parsed)
    yield _case(f"{ROW}\n{END}\n{ROW}", "unknown", None, anywhere=_parsed)
    yield _case(f"{ROW}\n{ROW}\n{END}", "unknown", ROWS * 2, ignores_terminator=_is_none)
    whole = f"{text_of(transfer(rng))}\n{END}"
    for cut in range(len(whole)):
        yield _case(whole[:cut], "unknown", None)


LESSON = Lesson(
    (reads_a_complete_reply, refuses_an_unfinished_reply, demands_a_terminator_when_no_reason_came),
    props={"Reply": Reply, "Ending": Ending},
)
