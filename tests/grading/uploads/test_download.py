"""Whose work each file is, in every layout of a download."""

import json
import os
import sys
import unicodedata
import zipfile

import pytest

from harness.grading import limits
from harness.grading.uploads import manifest
from harness.grading.uploads.download import read_uploads
from tests.grading.notebooks import CUT, GATE, Draft, gather, write_tree, zipped
from tests.grading.uploads.downloads import (
    ONE,
    PAIR,
    TWO,
    export,
    found_in,
    hand_in,
    prefixed,
    students,
    work_in,
)

WHEN = "attempt_2026-03-02-14-05-09"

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
    "brightspace": (
        {
            **prefixed("152711-351765 - Ada Quill - May 18, 2025 1224 PM/"),
            f"152712-351765 - Bo Reed - May 18, 2025 100 PM/{CUT}.ipynb": ONE,
            f"152712-351765 - Bo Reed - May 19, 2025 901 AM/{GATE}.ipynb": TWO,
            "152713-351765 - Cy Li - 19 May 2025 1701 - up.zip": hand_in("cy"),
            "index.html": b"<html>",
        },
        ["152711", "152712", "152713"],
    ),
    "gradescope": (
        export(
            {
                "submission_1": [("Ada Quill", "0071", "ada@example.org")],
                "submission_2": [
                    ("Zoë Li", "", "zoe@example.org"),
                    ("Bo", "'73'", "b@example.org"),
                ],
            }
        ),
        ["0071", "zoe@example.org", "73"],
    ),
    "numbered folders": (
        prefixed("submission_1/") | prefixed("submission_2/"),
        ["submission_1", "submission_2"],
    ),
    "ids after a common word": (
        prefixed("homework_4101/") | prefixed("homework_4102/"),
        ["homework_4101", "homework_4102"],
    ),
    "dated folders": (
        prefixed("ada_2026_10_05/") | prefixed("bo_2026_10_05/"),
        ["ada_2026_10_05", "bo_2026_10_05"],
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
    "wrapped deeply": lambda files: ("in", {"in/a/b/c/d/e/f/g": files}),
    "zip in a folder": lambda files: ("in", {"in": {"submissions.zip": zipped(files)}}),
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("kind", CLASSES)
def test_every_layout_gives_its_students(tmp_path, kind, packing):
    files, ids = CLASSES[kind]
    name, tree = PACKINGS[packing](files | LITTER)
    write_tree(tmp_path, tree)
    assert found_in(tmp_path / name) == {id: [CUT, GATE] for id in ids}


@pytest.mark.parametrize(
    ("files", "student"),
    [
        (prefixed("ada/"), "ada"),
        (prefixed("ada/work/") | prefixed("ada/notebooks/"), "ada"),
        (prefixed("ada/") | prefixed("ada/old/"), "ada"),
        (prefixed("ada/workshop/"), "ada"),
        (prefixed("ada/v1/") | prefixed("ada/v2/"), "ada"),
        ({"ada/cut.ipynb": ONE, "ada/gate.ipynb": TWO}, "ada"),
        ({f"bao_{CUT}.json": ONE, f"bao_{GATE}.ipynb.txt": TWO}, "bao"),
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


def under(*names):
    """A different attempt at one notebook under each of these paths."""
    return {f"{each}{CUT}.ipynb": Draft(CUT).write("replay", f"# {each}").data for each in names}


def on_hold(files):
    """Each row's id, and whether its mark and its code are withheld."""
    return {id: any(n.withholds for n in each.notes) for id, each in students(files).items()}


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        (under("Mon/ada/", "Mon/bo/", "Tue/cy_", "Tue/di_"), "ada bo cy di"),
        (under("ada/", "more/bo/", "more/cy/x/", "more/di/work/"), "ada bo cy di"),
        (under("ada/") | {"tutor.zip": zipped(under("x/bo/", "x/cy/", "x/di/"))}, "ada bo cy di"),
        (under("ada/") | {f"Mon/{id}.zip": hand_in(id, id) for id in "bcd"}, "ada b c d"),
        (
            under("Mon/ada/", "Mon/bo/", "Mon/al/", "Tue/al/", "Tue/cy/", "Tue/di/"),
            "ada bo cy di Mon/al Tue/al",
        ),
        (under("ada/ada_", "ada/bo_", "ada/cy_"), "ada bo cy"),
        (under("ada/") | {f"old/{id}.ipynb": ONE for id in "bcd"}, "ada b c d"),
        (under("ada/ada/", "ada/bo/", "ada/cy/"), "ada bo cy"),
        (
            under("ada/") | {"assignment_55_export": export({"submission_1": [("Bo", "72", "")]})},
            "ada 72",
        ),
    ],
)
def test_no_folder_turns_several_people_into_one_student(files, ids):
    assert on_hold(files) == dict.fromkeys(ids.split(), False)


@pytest.mark.parametrize(
    "paths",
    [
        ("ada/cy/", "ada/di/"),
        ("ada/submission_1/", "ada/submission_2/"),
        ("ada/", "ada/cy/", "ada/di/", "ada/ed/"),
        ("ada/ada_1/", "ada/ada_2/", "ada/ada_3/"),
        tuple(f"ada/attempt {number}/" for number in range(5)),
    ],
)
def test_a_folder_that_may_be_one_students_or_several_is_on_hold(paths):
    assert on_hold(under("bo/", *paths)) == {"ada": True, "bo": False}


@pytest.mark.parametrize(
    "files",
    [
        under("ada/", "ada/again/", "ada/old/"),
        under("ada/v1/", "ada/v2/", "ada/final/"),
        under(*(f"ada/2026-03-0{day} 10.00/" for day in (1, 2, 3))),
        under(
            *(f"ada/kit/{each}/" for each in ("work", "notebooks", "solutions")),
            *(f"ada/kit/harness/grading/earlier/{number}/notebooks/" for number in (1, 2)),
        ),
        under("ada/streams/") | {f"ada/hw{n}/main.ipynb": b"%d" % n for n in range(3)},
        {"ada/cut.zip": zipped(under("")), "ada/gate.zip": zipped({f"{GATE}.ipynb": TWO})},
    ],
)
def test_one_students_untidy_folder_is_still_one_student(files):
    assert on_hold(under("bo/") | files) == {"ada": False, "bo": False}


def test_gradescope_gives_each_name_and_time_and_a_damaged_list_is_refused():
    files = CLASSES["gradescope"][0]
    zoe = students(files)["zoe@example.org"]
    assert (zoe.name, zoe.submissions[0].when, zoe.notes) == ("Zoë Li", "2026-03-02T14:05:09", ())
    for damaged in (b"submission_1: [", b"- a list", b"submission_1: text", b"\xff"):
        with pytest.raises(OSError, match=r"Gradescope's submission_metadata\.yml cannot be read"):
            students(files | {"submission_metadata.yml": damaged})


def test_one_hand_in_can_be_graded_by_itself(tmp_path):
    write_tree(tmp_path, {"x.zip": hand_in("s1")})
    assert found_in(tmp_path / "x.zip") == {"s1": [CUT, GATE]}


def test_names_and_lateness_come_from_the_lms(tmp_path):
    files = CLASSES["canvas"][0] | CLASSES["moodle"][0] | CLASSES["blackboard"][0]
    source = write_tree(tmp_path / "in", files | {"lee_4104_text.html": b"sorry"})
    who = {each.who.id: each.who for each in read_uploads(source, tmp_path).submissions}
    assert (who["4101"].late, who["4102"].late) == (True, False)
    assert [who[each].name for each in ("4104", "7301", "a_quill")] == ["lee", *["Ada Quill"] * 2]


def test_brightspace_says_when_each_submission_came():
    found = students(CLASSES["brightspace"][0])
    assert {id: [each.when for each in student.submissions] for id, student in found.items()} == {
        "152711": ["2025-05-18T12:24:00"],
        "152712": ["2025-05-18T13:00:00", "2025-05-19T09:01:00"],
        "152713": ["2025-05-19T17:01:00"],
    }


def test_the_reported_downloads_give_their_students(root):
    if not (path := root.parent / "shared" / "cases" / "uploads.json").is_file():
        pytest.skip("needs the cases in ../shared/cases")
    cases = [case for case in json.loads(path.read_bytes()) if isinstance(case["students"], list)]
    assert len(cases) >= 5
    for case in cases:
        together = dict.fromkeys(case["files"], ONE)
        assert sorted(students(together)) == case["students"], case["what"]
        one_by_one = ({name: ONE} for name in case["files"])
        assert sorted(students(*one_by_one)) == case["students"], case["what"]


def test_a_moodle_groups_number_is_not_a_participants():
    folders = ("Team A_12_assignsubmission_file/", "Default group_assignsubmission_file/")
    found = students(*map(prefixed, folders))
    assert {id: each.name for id, each in found.items()} == {
        "group 12": "Team A",
        "Default group": "Default group",
    }


def test_a_students_file_name_cannot_reach_another_students_row(tmp_path):
    files = {"4101": {f"{CUT}.ipynb": ONE}, "bo": {f"x_4101_5_{GATE}.ipynb": TWO}}
    assert found_in(write_tree(tmp_path, files)) == {"4101": [CUT], "bo": [GATE]}


def test_an_empty_folder_is_a_student_and_a_loose_file_is_not(tmp_path):
    source = write_tree(tmp_path / "in", {"ada": {}, "bo": PAIR, "roster.csv": b""})
    submissions, strays = read_uploads(source, tmp_path)
    assert ([each.who.id for each in submissions], strays) == (["ada", "bo"], ["roster.csv"])


def with_raw_names(*names):
    """A class's zip, whose folders have these bytes for names, and no flag that says UTF-8."""
    stand_ins = {chr(ord("Q") + n) * len(name): name for n, name in enumerate(names)}
    data = zipped({f"{each}/{CUT}.ipynb": ONE for each in stand_ins})
    for each, name in stand_ins.items():
        data = data.replace(f"{each}/".encode(), name + b"/")
    return data


def test_accents_survive_a_zip_made_on_a_mac_even_beside_a_legacy_name(tmp_path):
    names = (unicodedata.normalize("NFD", "Zoë").encode(), "José".encode("cp437"))
    write_tree(tmp_path, {"in.zip": with_raw_names(*names)})
    assert sorted(found_in(tmp_path / "in.zip")) == ["Jos%82", "Zoë"]


def test_names_whose_letters_hold_a_backslashs_byte_stay_apart():
    names = (name.encode("cp932") for name in ("能登", "能見", "ada"))
    found = students({"submissions.zip": with_raw_names(*names)})
    notes = ["not in UTF-8" in str(each.notes) for each in found.values()]
    assert sorted(notes) == [False, True, True]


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
    ada, bo = work_in(tmp_path / "in").values()
    assert not ada.copies
    assert cause in min(ada.problems).text
    assert (len(bo.copies), bo.problems) == (2, set())
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_path_that_leaves_a_students_folder_in_the_class_zip(tmp_path):
    files = {f"ada/../bo/{GATE}.ipynb": TWO, "../x.ipynb": TWO, f"bo/{CUT}.ipynb": ONE}
    write_tree(tmp_path, {"in.zip": zipped(files)})
    assert found_in(tmp_path / "in.zip") == {"ada": [], "bo": [CUT]}


def test_a_zip_with_a_password_says_so():
    (faults,) = gather({"a.zip": encrypted()}).unusable.values()
    assert "password" in min(faults).text


@pytest.mark.linux
def test_links_are_not_followed_and_any_name_will_do(tmp_path):
    write_tree(tmp_path, {"ada": {}, os.fsdecode(b"b\xff"): PAIR})
    (tmp_path / "ada" / "theirs").symlink_to(tmp_path / os.fsdecode(b"b\xff"))
    shown = "b%FF" if sys.getfilesystemencoding() == "utf-8" else "bÿ"  # A letter in Latin-1.
    assert found_in(tmp_path) == {"ada": [], shown: [CUT, GATE]}
