"""Which notebook each of a student's files is, and why one cannot be used."""

import json

import pytest

from harness.grading import limits
from harness.notebook.ipynb import read_notebook
from harness.notebook.outline import GRADED
from tests.grading.notebooks import CUT, GATE, STEMS, Draft, gather

ONE, TWO = Draft(CUT).data, Draft(GATE).data


@pytest.mark.parametrize("stem", STEMS)
@pytest.mark.parametrize("name", [f"{CUT} (1).ipynb", "Untitled.IPYNB", "x.ipynb.txt", "x.json"])
def test_a_notebook_is_recognised_by_its_content(stem, name):
    work = gather({name: Draft(stem).strip(ids=True).data})
    assert [notebook.stem for notebook in work.copies] == [stem]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(encoding):
    plain, marked = (gather({"a.ipynb": data}) for data in (ONE, ONE.decode().encode(encoding)))
    assert [c[0].versions_to_mark for c in marked.copies.values()] == [
        c[0].versions_to_mark for c in plain.copies.values()
    ]


def changed(**fields):
    return json.dumps(json.loads(ONE) | fields).encode()


UNREADABLE = {
    "empty": b"",
    "truncated": ONE[: len(ONE) // 2],
    "merge conflict": ONE.replace(b"\n", b"\n<<<<<<< HEAD\n", 1),
    "web page": b"<!DOCTYPE html><html>",
    "not UTF-8": ONE.replace(b"def replay", b"\xe9 def replay"),
    "damaged at line 2": ONE.replace(b'"cells"', b"cells"),
    "not a notebook of": b"[1]",
    "cut short": b'{"cells": ' + b"[" * 200_000,
    "none of the workshop's cells": changed(cells=[None, 1, {"source": 5}]),
    "more than 1000 cells": changed(cells=[{}] * 1001),
    "characters": Draft(CUT).append("replay", "#" * 500_000).data,
    "newer": changed(metadata={"half_sentence": {"version": 3}}),
    "larger than 20 MB": ONE + b" " * limits.NOTEBOOK_BYTES,
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_notebook_is_named_with_its_cause(cause):
    work = gather({f"{CUT}.ipynb": UNREADABLE[cause], f"{GATE}.ipynb": TWO})
    ((notebook, (fault,)),) = work.unusable.items()
    assert notebook.stem == CUT
    assert cause in fault.text
    assert [each.stem for each in work.copies] == [GATE]


@pytest.mark.parametrize("indent", [None, 1])
def test_every_cut_and_nothing_else_is_called_truncated(indent):
    content = {"cells": [{"metadata": {"a": {}}, "source": "é\n\1"}], "b": [None, False, -1.5e-9]}
    whole = json.dumps(content, indent=indent, ensure_ascii=False).encode()
    for cut in range(1, len(whole)):
        with pytest.raises(ValueError, match="truncated"):
            read_notebook(whole[:cut])
    for damaged in (whole + b" stray", whole + whole, whole.replace(b'"cells"', b"cells")):
        with pytest.raises(ValueError, match="damaged at line"):
            read_notebook(damaged)


def test_a_renamed_and_truncated_notebook_is_still_placed():
    assert [each.stem for each in gather({"x.ipynb": TWO[:-99]}).unusable] == [GATE]


def test_someone_elses_notebook_is_not_ours():
    data = changed(cells=[{"cell_type": "code", "id": "setup", "source": "print(1)"}])
    work = gather({"statistics.ipynb": data})
    assert (work.copies, work.others) == ({}, {"statistics.ipynb"})


@pytest.mark.parametrize(
    ("name", "data", "is_sure"),
    [
        ("tools.py", b"a = 1", True),
        ("notes.txt", b"I ran out of time.", True),
        (f"{CUT}.py", b"a = 1", True),
        (f"{GATE}.py", b"a = 1", False),
        (f"{GATE}.gdoc", b"{}", False),
        ("second.json", TWO[:-99], False),
        ("Untitled.ipynb", changed(cells=[{"cell_type": "code", "source": "a = 1"}]), False),
        ("Untitled.ipynb", b"", False),
        ("rest.zip", b"PK", False),
        ("rest.7z", b"7z", False),
        ("rest.pdf", b"%PDF", False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_notebook_is_surely_missing_only_if_no_other_file_may_hold_it(name, data, is_sure):
    work = gather({f"{CUT}.ipynb": ONE, name: data})
    (note,) = work.why_missing(next(each for each in GRADED if each.stem == GATE))
    assert (note.is_sure, name in note.text) == (is_sure, not is_sure)
