"""One person has one row, two people never do, and every doubt about that can be settled."""

import itertools

import pytest

from harness.grading.publish.lms.roster import read_roster
from harness.grading.uploads import manifest
from tests.grading.notebooks import CUT
from tests.grading.publish.exports import SHEETS
from tests.grading.uploads.downloads import ONE, OTHER, TWO, export, hand_in, prefixed, students

FIRST, SECOND = "half-sentence-alex.zip", "half-sentence-alex (1).zip"
TWO_FOLDERS = {FIRST: hand_in("alex", "a"), SECOND: hand_in("alex", "b", OTHER)}
RELEASED = {FIRST: hand_in("alex"), SECOND: hand_in("alex", None, OTHER)}


def flags(student):
    return [note for note in student.notes if note.status == "needs_review"]


def test_one_id_from_one_working_folder_is_one_student():
    found = students({FIRST: hand_in("alex", "a"), SECOND: hand_in("alex", "a", OTHER)})
    assert [(id, len(each.submissions), each.notes) for id, each in found.items()] == [
        ("alex", 2, ())
    ]


def test_one_id_from_two_working_folders_is_kept_apart_in_any_order():
    found = students(TWO_FOLDERS)
    assert len(found) == 2
    for student in found.values():
        (note,) = flags(student)
        assert "another working folder" in note.text
        assert student.submissions[0].entry in note.text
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
    assert [len(each.submissions) for each in split.values()] == [2, 2]


def test_a_later_hand_in_follows_its_working_folder_to_the_row_that_it_was_given():
    folders = {"alex.a": {FIRST: TWO_FOLDERS[FIRST]}, "alex.b": {SECOND: TWO_FOLDERS[SECOND]}}
    found = students(folders, {FIRST: hand_in("alex", "b")})
    assert {id: len(each.submissions) for id, each in found.items()} == {"alex.a": 1, "alex.b": 2}


def test_an_lms_decides_whatever_was_typed_and_wherever_it_was_made():
    found = students(
        {
            f"ash_4101_90017_{FIRST}": hand_in("alex", "a"),
            f"ash_4101_90018_{SECOND}": hand_in("alex", "b", OTHER),
            f"bell_4102_90019_{FIRST}": hand_in("alex", "a"),
        }
    )
    assert {id: (len(each.submissions), flags(each)) for id, each in found.items()} == {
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


ROSTER = read_roster(
    b"Student,ID,SIS User ID,SIS Login ID,Section,Streams (78)\n"
    b"    Points Possible,,,,,100\n"
    b'"Singh, Dee",4107,0077,dsingh,A,\n'
    b'"Smith, Bao",4102,0072,bao@example.org,A,\n',
    "export.csv",
    None,
)
GRADESCOPE = export({"submission_7": [("Dee Singh", "0077", "dee@example.org")]})


def rows(*downloads, roster=None):
    """Each row's number of uploads and its flags, which no order of the downloads may change."""
    found = students(*downloads, roster=roster)
    assert students(*downloads[::-1], roster=roster) == found
    return {
        id: (len(each.submissions), [f.text for f in flags(each)]) for id, each in found.items()
    }


def emailed(id, working_folder="a", first=OTHER):
    return {f"half-sentence-{id}.zip": hand_in(id, working_folder, first)}


def on_canvas(start, working_folder=None, typed="x"):
    work = hand_in(typed, working_folder) if working_folder else b"%PDF"
    return {f"{start}_work.{'zip' if working_folder else 'pdf'}": work}


ONE_PERSON = {
    "letter case": ([emailed("aquill", first=ONE), emailed("AQuill")], None, "aquill"),
    "a PDF, then by e-mail": (
        [on_canvas("singhdee_4107_90017"), emailed("DSingh")],
        ROSTER,
        "4107",
    ),
    "a login and a student id": ([emailed("0077", first=ONE), emailed("dsingh")], ROSTER, "dsingh"),
    "a folder and a file name": ([prefixed("0077/"), prefixed("dsingh_")], ROSTER, "0077"),
    "a new name, in one working folder": (
        [on_canvas("nguyenbao_4102_90017", "a"), on_canvas("smithbao_LATE_4102_90018", "a")],
        None,
        "4102",
    ),
    "a new name, in the roster": (
        [prefixed("nguyenbao_4102_90017_"), prefixed("smithbao_LATE_4102_90018_")],
        ROSTER,
        "4102",
    ),
    "two logins in an LMS": (
        [on_canvas("dee_4107_90017", "a", "0077"), on_canvas("dee_4107_90018", "b", "dsingh")],
        ROSTER,
        "4107",
    ),
    "an LMS, then another case": (
        [on_canvas("dee_4107_90017", "a", "dsingh"), emailed("DSingh")],
        None,
        "4107",
    ),
    "Gradescope's address": ([GRADESCOPE, emailed("Dee@example.org")], None, "0077"),
    "Gradescope and Canvas": ([GRADESCOPE, prefixed("singhdee_4107_90017_")], ROSTER, "4107"),
}


@pytest.mark.parametrize(("downloads", "roster", "id"), ONE_PERSON.values(), ids=ONE_PERSON)
def test_one_person_under_two_ids_or_names_has_one_row(downloads, roster, id):
    assert {id: flagged for id, (_, flagged) in rows(*downloads, roster=roster).items()} == {id: []}


def test_two_ids_from_one_computer_stay_apart_and_only_a_roster_settles_that():
    pair = emailed("dsingh"), emailed("0072", first=ONE)
    assert rows(*pair, roster=ROSTER) == {"0072": (1, []), "dsingh": (1, [])}
    assert rows(*pair) == {
        "0072": (1, ["its working folder also made a hand-in for dsingh"]),
        "dsingh": (1, ["its working folder also made a hand-in for 0072"]),
    }


@pytest.mark.parametrize(("other", "roster"), [("DSingh", None), ("0077", ROSTER)])
def test_one_persons_ids_from_two_working_folders_may_be_two_people(other, roster):
    found = rows(emailed("dsingh", first=ONE), emailed(other, "b"), roster=roster)
    assert ["another working folder" in text for _, (text,) in found.values()] == [True, True]


def test_a_roster_never_joins_two_accounts_or_the_folders_that_split_a_row():
    sheet = SHEETS["brightspace"]
    namesakes = (prefixed(sheet.uploads[0].replace("152711", id)) for id in ("152711", "152799"))
    found = rows(*namesakes, emailed("aquill"), roster=read_roster(sheet.data(), "x.csv", None))
    assert sorted(found) == ["152711", "152799", "aquill"]
    split = {"dsingh": emailed("dsingh"), "visitor": emailed("dsingh", "b", ONE)}
    assert rows(split, roster=ROSTER) == {"dsingh": (1, []), "visitor": (1, [])}


def test_a_folder_that_joins_two_names_is_not_taken_for_a_class():
    uploads = {f"nguyenbao_4102_90017_{CUT}.ipynb": ONE, f"smithbao_4102_90018_{CUT}.ipynb": OTHER}
    assert len(rows(uploads)) == 2
    assert rows(uploads, {"4102": uploads}) == {"4102": (3, [])}


def test_a_hand_in_with_another_students_id_is_flagged_and_draws_none_of_their_work():
    borrowed = on_canvas("smithbao_4102_90017", "a", "dsingh")
    assert rows(borrowed, emailed("dsingh"), roster=ROSTER) == {
        "4102": (1, ["its hand-in has the id dsingh, which is another student's"]),
        "dsingh": (1, ["another student uploaded a hand-in with this id, dsingh"]),
    }


def test_a_groups_hand_in_may_have_any_members_id():
    assert rows(on_canvas("team1_4102_90017", "a", "dsingh"), roster=ROSTER) == {"4102": (1, [])}
    pair = export({"submission_7": [("Dee", "0077", "d@example.org"), ("Bao", "0072", "")]})
    pair["submission_7/half-sentence.json"] = manifest.write("dsingh")
    assert rows(pair, roster=ROSTER) == {"0072": (1, []), "0077": (1, [])}


@pytest.mark.parametrize(
    ("sheet", "upload", "id"),
    [
        (SHEETS["canvas"].data().replace(b"0071", b"4103"), "licy_4103_90017_", "4103"),
        (SHEETS["moodle"].data(), SHEETS["moodle"].uploads[0], "7301"),
    ],
    ids=["another's student id", "an id that the roster lacks"],
)
def test_a_typed_id_that_is_also_a_number_in_the_lms_is_kept_apart(sheet, upload, id):
    roster = read_roster(sheet, "export.csv", "Streams" if id == "4103" else None)
    found = rows(prefixed(upload), emailed(id), roster=roster)
    assert found.pop(id)[1] == []
    ((count, (text,)),) = found.values()
    assert (count, "does not show that they are one student" in text) == (1, True)


@pytest.mark.parametrize(("name", "roster"), [("4107", None), ("0077", ROSTER)])
def test_a_folder_by_itself_joins_an_upload_and_a_hand_in_from_another_computer(name, roster):
    both = on_canvas("singhdee_4107_90017", "a", "dsingh") | emailed("dsingh", "b")
    assert len(rows(both, roster=roster)) == 2
    assert rows(both, {name: both}, roster=roster) == {"4107": (3, [])}


def test_the_roster_knows_a_wrapper_by_the_students_in_it():
    tutor = {f"tutor/dsingh/{CUT}.ipynb": ONE, "tutor/0072/gate.ipynb": TWO, **prefixed("cy/")}
    assert sorted(rows(tutor, roster=ROSTER)) == ["0072", "cy", "dsingh"]
