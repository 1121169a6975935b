import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, raised_by_hand, raises
from harness.lessons.evidence import Suspect, is_a, raised_in, result_of
from harness.lessons.props.gates import StreamGate
from harness.lessons.props.transfers import TRANSFER, Transfers, text_of, transfer
from harness.replay import replay

SMALLEST = '{"to":"a","amount":12}'


def _writes_early(answer: Any) -> bool:
    """A row is in the table before the stream has been read to its end."""
    db, rows = Transfers(), []

    def pieces() -> Iterator[str]:
        yield SMALLEST
        yield " "
        rows.append(db.rows())

    result_of(lambda: answer(pieces(), db))
    return bool(rows[0] if rows else db.rows())


def _refuses_one_piece(answer: Any) -> bool:
    return answer(["{"], Transfers()) is False


def _call(payload: str, cut: int) -> str:
    return f"db = Transfers(); save(replay({payload!r}, {cut}), db), db.rows()"


def _tells(rows: list[Any]) -> dict[str, Any]:
    return {
        "no_answer": (None, rows),
        "wrong_answer": lambda got: got[1] == rows,
        "inserts_pair": raised_in(Transfers.insert, doc=is_a(tuple)),
        "inserts_text": raised_in(Transfers.insert, doc=is_a(str)),
        "feeds_stream": raised_in(
            StreamGate.finish, self=lambda gate: isinstance(gate.pieces[0], Iterator)
        ),
        "refuses_whole": lambda got: rows and got == (False, []),
    }


def writes_a_whole_transfer(rng: Random) -> Iterator[Case]:
    """a whole transfer is inserted once, and `save` returns True."""
    for payload in (SMALLEST, TRANSFER, text_of(transfer(rng)), text_of(transfer(rng)) + " " * 9):
        doc = json.loads(payload)
        row = (doc["to"], doc["amount"])
        tells = _tells([row]) | {
            "never_writes": (True, []),
            "writes_in_loop": Suspect(lambda got: len(got[1]) > 1, _writes_early),
            "any.hard_coded": lambda got: got[1] == [("alice", 12500)],
        }
        yield Case(_call(payload, len(payload)), (True, [row]), tells)


def writes_nothing_when_cut(rng: Random) -> Iterator[Case]:
    """a cut stream writes nothing, and `save` returns False."""
    tells = _tells([]) | {
        "bypasses_gate": raises(json.JSONDecodeError),
        "empty_stream": Suspect(raises(UnboundLocalError), _refuses_one_piece),
        "raises_on_refusal": raised_by_hand,
        "half_row": lambda got: got[1],
    }
    for payload in (SMALLEST, TRANSFER, text_of(transfer(rng))):
        for cut in range(len(payload)):
            count = {"trusts_pair": raised_in(Transfers.insert, doc=cut)}
            yield Case(_call(payload, cut), (False, []), count | tells)


def writes_nothing_else(rng: Random) -> Iterator[Case]:
    """anything but one object with "to" and "amount" writes nothing, and `save` returns False."""
    tells = _tells([]) | {
        "no_keys": raised_in(Transfers.insert, KeyError),
        "writes_in_loop": Suspect(lambda got: got[1], _writes_early),
        "keeps_an_early_ok": lambda got: got[1],
    }
    for payload in ('{"to":"a"}', '{"amount":1}', text_of(transfer(rng)) + " " * 5 + "{"):
        yield Case(_call(payload, len(payload)), (False, []), tells)


LESSON = Lesson(
    (writes_a_whole_transfer, writes_nothing_when_cut, writes_nothing_else),
    props={"Transfers": Transfers, "replay": replay},
    supplies={"StreamGate": StreamGate},
)
