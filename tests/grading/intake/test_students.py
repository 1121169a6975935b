"""Whose work each file is, and which notebook."""

import json
import os
import sys
import unicodedata
import zipfile

import pytest

from harness.grading import limits
from harness.grading.copies import gather
from harness.grading.intake import manifest
from harness.grading.intake.students import intake
from harness.grading.notebook.reading import read_notebook
from tests.grading.notebooks import CUT, GATE, STEMS, Draft, as_uploads, write_tree, zipped

ONE, TWO = Draft(CUT).data, Draft(GATE).data
PAIR = {f"{CUT}.ipynb": ONE, f"{GATE}.ipynb": TWO}
WHEN = "attempt_2026-03-02-14-05-09"


def hand_in(student):
    return zipped({manifest.NAME: manifest.write(student), **PAIR})


def prefixed(prefix):
    return {prefix + name: data for name, data in PAIR.items()}


def found_in(source):
    """Each student's id, and the notebooks that were recognised in their files."""
    with intake(source) as found:
        return {
            student: sorted(notebook.stem for notebook in gather(submission.files).copies)
            for student, submission in found.students.items()
        }


CLASSES = {
    "folders": (
        {**prefixed("ada/"), **prefixed("José Núñez/work/"), "bo/up.zip": hand_in("b1")},
        ["ada", "José Núñez", "bo"],
    ),
    "canvas": (
        {
            **prefixed("quillada_LATE_4101_90017_"),
            "quillada_4102_90018_half-sentence-aq.zip": hand_in("aq"),
            f"núñezjosé_4103_90019_{CUT}-1.ipynb": ONE,
            "núñezjosé_4103_90020_12_34_gate.ipynb": TWO,
            **prefixed("anon_Xy12z_90021_"),
        },
        ["4101", "4102", "4103", "anon_Xy12z"],
    ),
    "moodle": (
        {
            **prefixed("Ada Quill_7301_assignsubmission_file/"),
            **prefixed("Ada Quill_7302_assignsubmission_file_"),
            "Zoë O'Neil_7303_assignsubmission_file_/a.zip": zipped({"b.zip": zipped(PAIR)}),
            "Zoë O'Neil_7303_assignsubmission_onlinetext/onlinetext.html": b"<p>hello</p>",
        },
        ["7301", "7302", "7303"],
    ),
    "blackboard": (
        {
            **prefixed(f"Work_shop 1_a_quill_{WHEN}_"),
            f"Work_shop 1_a_quill_{WHEN}.txt": b"Name: Ada Quill (a_quill)\r\nAssignment: W\r\n",
            f"Work_shop 1_bo_{WHEN}_half-sentence-bo.zip": hand_in("bo"),
            **prefixed(f"Work_shop 1_c_d_{WHEN}_"),
        },
        ["a_quill", "bo", "c_d"],
    ),
    "hand-ins": (
        {"half-sentence-s1.zip": hand_in("s1"), "upload (3).zip": hand_in("s 2/é")},
        ["s1", "s 2/é"],
    ),
    "zips": ({"ada.zip": zipped(PAIR), "b.o.ZIP": zipped(prefixed("work/"))}, ["ada", "b.o"]),
    "notebook sets": (
        {**prefixed("ada_"), f"{CUT} - Bo Li.ipynb": ONE, f"{GATE} - Bo Li (1).ipynb": TWO},
        ["ada", "Bo Li"],
    ),
}
LITTER = {
    ".DS_Store": b"\0",
    f"__MACOSX/ada/._{CUT}.ipynb": b"\0\5",
    f".ipynb_checkpoints/{CUT}-checkpoint.ipynb": ONE,
    "Thumbs.db": b"\0",
}
PACKINGS = {
    "folder": lambda files: ("in", {"in": files}),
    "zip": lambda files: ("in.zip", {"in.zip": zipped(files)}),
    "wrapped folder": lambda files: ("in", {"in": {"Class A": files, "notes.txt": b""}}),
    "wrapped zip": lambda files: (
        "in.zip",
        {"in.zip": zipped({f"download/Class A/{name}": data for name, data in files.items()})},
    ),
    "zip in a folder": lambda files: ("in", {"in": {"submissions.zip": zipped(files)}}),
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("kind", CLASSES)
def test_every_layout_gives_its_students(tmp_path, kind, packing):
    files, students = CLASSES[kind]
    name, tree = PACKINGS[packing](files | LITTER)
    write_tree(tmp_path, tree)
    assert found_in(tmp_path / name) == {student: [CUT, GATE] for student in students}


@pytest.mark.parametrize(
    ("files", "student"),
    [
        (prefixed("ada/"), "ada"),
        (prefixed("ada/work/") | prefixed("ada/notebooks/"), "ada"),
        (prefixed("ada/") | prefixed("ada/old/"), "ada"),
        (prefixed("ada/workshop/"), "ada"),
        ({"ada/half-sentence-s1.zip": hand_in("s1")}, "ada"),
        ({"x.zip": hand_in("s1")}, "s1"),
        ({"half-sentence-s1.zip": hand_in("s1"), "half-sentence-s1 (1).zip": hand_in("s1")}, "s1"),
        ({"half-sentence-s_1": {manifest.NAME: manifest.write("s 1"), **PAIR}}, "s 1"),
        (prefixed("download/quillada_4101_90017_"), "4101"),
        (PAIR, "class"),
    ],
)
def test_a_class_of_one(tmp_path, files, student):
    assert found_in(write_tree(tmp_path / "class", files)) == {student: [CUT, GATE]}


def test_one_hand_in_can_be_graded_by_itself(tmp_path):
    write_tree(tmp_path, {"x.zip": hand_in("s1")})
    assert found_in(tmp_path / "x.zip") == {"s1": [CUT, GATE]}


def test_names_and_lateness_come_from_the_lms(tmp_path):
    files = CLASSES["canvas"][0] | CLASSES["moodle"][0] | CLASSES["blackboard"][0]
    with intake(write_tree(tmp_path, files | {"lee_4104_text.html": b"sorry"})) as found:
        who = {student: each.who for student, each in found.students.items()}
    assert (who["4101"].late, who["4102"].late) == (True, False)
    assert [who[each].name for each in ("4104", "7301", "a_quill")] == ["lee", *["Ada Quill"] * 2]


def test_two_people_who_typed_one_id_stay_apart(tmp_path):
    with intake(write_tree(tmp_path, {"ada.zip": hand_in("ID"), "bo.zip": hand_in("ID")})) as found:
        assert sorted(found.students) == ["ada", "bo"]
        assert found.students["bo"].notes[0].status == "needs_review"


def test_a_students_file_name_cannot_reach_another_students_row(tmp_path):
    files = {"4101": {f"{CUT}.ipynb": ONE}, "bo": {f"x_4101_5_{GATE}.ipynb": TWO}}
    assert found_in(write_tree(tmp_path, files)) == {"4101": [CUT], "bo": [GATE]}


def test_an_empty_folder_is_a_student_and_a_loose_file_is_not(tmp_path):
    with intake(write_tree(tmp_path, {"ada": {}, "bo": PAIR, "roster.csv": b""})) as found:
        assert (sorted(found.students), found.strays) == (["ada", "bo"], ["roster.csv"])


def test_accents_survive_a_zip_made_on_a_mac(tmp_path):
    name = unicodedata.normalize("NFD", "José").encode("utf-8")
    stand_in = "X" * len(name)
    data = zipped(prefixed(f"{stand_in}/") | prefixed("bo/")).replace(stand_in.encode(), name)
    write_tree(tmp_path, {"in.zip": data})
    assert sorted(found_in(tmp_path / "in.zip")) == ["José", "bo"]


def encrypted():
    data = bytearray(zipped(PAIR))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else zipped(PAIR)


BAD_ZIPS = {
    "leaves its folder": lambda: zipped({"../../bo/x.ipynb": ONE, **PAIR}),
    "path leaves": lambda: zipped({"/etc/x": b"", **PAIR}),
    "its path leaves": lambda: zipped({"..\\x": b"", **PAIR}),
    "unpacks to more than": lambda: zipped({"big": bytes(limits.ZIP_BYTES + 1), **PAIR}),
    "more than 5000 files": lambda: zipped({f"{n}": b"" for n in range(5001)} | PAIR),
    "nested more than": lambda: nested(8),
    "damaged": lambda: zipped(PAIR)[:-40],
    "unusual": lambda: zipped(PAIR, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("cause", BAD_ZIPS)
def test_a_bad_zip_is_refused_for_that_student_alone(tmp_path, cause):
    write_tree(tmp_path / "in", {"ada.zip": BAD_ZIPS[cause](), "bo.zip": zipped(PAIR)})
    with intake(tmp_path / "in") as found:
        ada, bo = (gather(found.students[each].files) for each in ("ada", "bo"))
    assert not ada.copies
    assert cause in ada.problems[0]
    assert (len(bo.copies), bo.problems) == (2, [])
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_path_that_leaves_a_students_folder_in_the_class_zip(tmp_path):
    files = {f"ada/../bo/{GATE}.ipynb": TWO, "../x.ipynb": TWO, f"bo/{CUT}.ipynb": ONE}
    write_tree(tmp_path, {"in.zip": zipped(files)})
    assert found_in(tmp_path / "in.zip") == {"ada": [], "bo": [CUT]}


def test_a_zip_with_a_password_says_so():
    (faults,) = gather(as_uploads({"a.zip": encrypted()})).unusable.values()
    assert "password" in faults[0]


@pytest.mark.linux
def test_links_are_not_followed_and_any_name_will_do(tmp_path):
    write_tree(tmp_path, {"ada": {}, os.fsdecode(b"b\xff"): PAIR})
    (tmp_path / "ada" / "theirs").symlink_to(tmp_path / os.fsdecode(b"b\xff"))
    shown = "b?" if sys.getfilesystemencoding() == "utf-8" else "bÿ"  # A letter in Latin-1.
    assert found_in(tmp_path) == {"ada": [], shown: [CUT, GATE]}


@pytest.mark.parametrize("stem", STEMS)
@pytest.mark.parametrize("name", [f"{CUT} (1).ipynb", "Untitled.IPYNB", "x.ipynb.txt", "x.json"])
def test_a_notebook_is_recognised_by_its_content(stem, name):
    work = gather(as_uploads({name: Draft(stem).strip(ids=True).data}))
    assert [notebook.stem for notebook in work.copies] == [stem]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(encoding):
    plain, marked = (
        gather(as_uploads({"a.ipynb": data})) for data in (ONE, ONE.decode().encode(encoding))
    )
    assert [c[0].ways for c in marked.copies.values()] == [c[0].ways for c in plain.copies.values()]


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
    work = gather(as_uploads({f"{CUT}.ipynb": UNREADABLE[cause], f"{GATE}.ipynb": TWO}))
    ((notebook, (fault,)),) = work.unusable.items()
    assert notebook.stem == CUT
    assert cause in fault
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
    assert [each.stem for each in gather(as_uploads({"x.ipynb": TWO[:-99]})).unusable] == [GATE]


def test_someone_elses_notebook_is_not_ours():
    data = changed(cells=[{"cell_type": "code", "id": "setup", "source": "print(1)"}])
    work = gather(as_uploads({"statistics.ipynb": data}))
    assert (work.copies, work.others) == ({}, ["statistics.ipynb"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"version": 2}', "newer"),
        (b"[]", "damaged"),
        (b'{"version": 1, "student": 7}', "damaged"),
    ],
)
def test_a_bad_manifest_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        manifest.read(data)
