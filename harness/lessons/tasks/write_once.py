import sqlite3
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, raises, returned
from harness.lessons.props.transfers import Transfers, transfer

SMALLEST, OTHER = {"to": "a", "amount": 1}, {"to": "a", "amount": 2}
FROM_THE_DATABASE = raises(sqlite3.IntegrityError)


def _case(doc: dict[str, Any], before: str, wrote: bool, rows: int, **tells: Any) -> Case:
    call = f"db = Transfers(); doc = {doc}\n{before}write_once(db, 'k', doc), db.rows()"
    saved = [(doc["to"], doc["amount"])] * rows
    return Case(call, (wrote, saved), tells | {"wrong_answer": lambda got: got[1] == saved})


def _lost(got: Any) -> bool:
    return len(got[1]) == 2 if returned(got) else bool(FROM_THE_DATABASE(got))


def writes_a_new_request(rng: Random) -> Iterator[Case]:
    """a new key writes one row and gives True, even if another key has the same document."""
    for doc in (SMALLEST, transfer(rng)):
        yield _case(doc, "", True, 1, never_writes=lambda got: got[1] == [])
        other = "db.insert(doc, key='other')\n"
        yield _case(doc, other, True, 2, compares_rows=lambda got: len(got[1]) == 1)


def survives_a_double_click(rng: Random) -> Iterator[Case]:
    """the same key and document again write nothing and give False, however soon they come."""
    for doc in (SMALLEST, transfer(rng)):
        tells = {"no_key": lambda got: len(got[1]) == 2, "repeat_raises": FROM_THE_DATABASE}
        yield _case(doc, "write_once(db, 'k', doc)\n", False, 1, **tells)
        yield _case(doc, "db.race(doc, key='k')\n", False, 1, loses_the_race=_lost)


def refuses_another_document(rng: Random) -> Iterator[Case]:
    """the same key with another document raises ValueError."""
    for first in ("insert", "race"):
        call = f"db = Transfers(); db.{first}({SMALLEST}, key='k')\nwrite_once(db, 'k', {OTHER})"
        yield Case(call, raises(ValueError), {"hides_conflict": returned})


LESSON = Lesson(
    (writes_a_new_request, survives_a_double_click, refuses_another_document),
    props={"Transfers": Transfers},
)
