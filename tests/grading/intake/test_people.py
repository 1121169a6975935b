"""Two people are never one row, and every doubt about that can be settled."""

import itertools

import pytest

from tests.grading.intake.downloads import ONE, OTHER, hand_in, prefixed, students
from tests.grading.notebooks import CUT

FIRST, SECOND = "half-sentence-alex.zip", "half-sentence-alex (1).zip"
TWO_FOLDERS = {FIRST: hand_in("alex", "a"), SECOND: hand_in("alex", "b", OTHER)}
RELEASED = {FIRST: hand_in("alex"), SECOND: hand_in("alex", None, OTHER)}


def flags(student):
    return [note for note in student.notes if note.status == "needs_review"]


def test_one_id_from_one_working_folder_is_one_student():
    found = students({FIRST: hand_in("alex", "a"), SECOND: hand_in("alex", "a", OTHER)})
    assert [(id, len(each.parcels), each.notes) for id, each in found.items()] == [("alex", 2, ())]


def test_one_id_from_two_working_folders_is_kept_apart_in_any_order():
    found = students(TWO_FOLDERS)
    assert len(found) == 2
    for student in found.values():
        (note,) = flags(student)
        assert "another working folder" in note.text
        assert student.parcels[0].entry in note.text
        assert "To join the rows" in note.instructor
    for order in itertools.permutations(TWO_FOLDERS.items()):
        assert students(*({name: data} for name, data in order)) == found


def test_released_hand_ins_cannot_tell_so_their_code_is_withheld():
    (note,) = flags(students(RELEASED)["alex"])
    assert "possibly two people" in note.text
    assert note.withholds


def test_the_same_released_hand_in_twice_is_no_doubt():
    assert students(dict.fromkeys((FIRST, SECOND), hand_in("alex")))["alex"].notes == ()


@pytest.mark.parametrize("download", [TWO_FOLDERS, RELEASED])
def test_the_graders_folders_join_or_split_as_the_flag_says(download):
    joined = students(download, {"alex": download})
    assert [(id, flags(each)) for id, each in joined.items()] == [("alex", [])]
    folders = {"alex.a": {FIRST: download[FIRST]}, "alex.b": {SECOND: download[SECOND]}}
    split = students(download, folders)
    assert [(id, flags(each)) for id, each in split.items()] == [("alex.a", []), ("alex.b", [])]
    assert [len(each.parcels) for each in split.values()] == [2, 2]


def test_a_later_hand_in_follows_its_working_folder_to_the_row_that_it_was_given():
    folders = {"alex.a": {FIRST: TWO_FOLDERS[FIRST]}, "alex.b": {SECOND: TWO_FOLDERS[SECOND]}}
    found = students(folders, {FIRST: hand_in("alex", "b")})
    assert {id: len(each.parcels) for id, each in found.items()} == {"alex.a": 1, "alex.b": 2}


def test_an_lms_decides_whatever_was_typed_and_wherever_it_was_made():
    found = students(
        {
            f"ash_4101_90017_{FIRST}": hand_in("alex", "a"),
            f"ash_4101_90018_{SECOND}": hand_in("alex", "b", OTHER),
            f"bell_4102_90019_{FIRST}": hand_in("alex", "a"),
        }
    )
    assert {id: (len(each.parcels), flags(each)) for id, each in found.items()} == {
        "4101": (2, []),
        "4102": (1, []),
    }


def test_one_lms_id_with_two_names_is_never_joined():
    folders = (f"{name}_7301_assignsubmission_file/" for name in ("Ada Quill", "Bo Reed"))
    found = students(*map(prefixed, folders)).values()
    assert sorted(each.name for each in found) == ["Ada Quill", "Bo Reed"]
    assert all("under another name" in flags(each)[0].text for each in found)


def test_two_people_who_typed_a_placeholder_stay_apart():
    named = students({"ada.zip": hand_in("ID"), "bo.zip": hand_in("ID")})
    nameless = students({"upload.zip": hand_in("ID"), "upload (1).zip": hand_in("ID", None, OTHER)})
    assert (sorted(named), len(nameless)) == (["ada", "bo"], 2)
    assert all("placeholder" in str(flags(each)) for each in (*named.values(), *nameless.values()))


def test_nameless_notebooks_that_a_browser_numbered_may_be_two_peoples():
    (student,) = students({f"{CUT}.ipynb": ONE, f"{CUT} (1).ipynb": OTHER}).values()
    assert flags(student)[0].withholds
