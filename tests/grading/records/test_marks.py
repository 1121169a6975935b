"""Scores, notes and flags, from results and what people entered."""

from dataclasses import replace

import pytest

from harness.grading.notes import Note, flag
from harness.grading.publish import outputs
from harness.grading.records.marks import Manual, TaskPlace, mark, written
from harness.grading.scoring.results import NotebookResult, TaskResult
from harness.grading.uploads.submissions import Identity, StoredFile, Submission
from tests.grading.marked import by_hand, result, student
from tests.grading.notebooks import CUT, GATE, LIVE, STEMS, read_grades

pytestmark = pytest.mark.shipped_course
HUNG = flag("the code hung", student="Mend the loop.", instructor="Mark it by hand.")
TWO = flag("it may be two people's", student="Tell us.", instructor="Look.", withholds=True)


def reviewed(one):
    return replace(one, reviewed=by_hand(one).flags)


def uploaded(*digests):
    return [
        Submission(Identity("ada", "folder"), "ada", files=(StoredFile("a", each),))
        for each in digests
    ]


@pytest.mark.parametrize(
    ("points", "text"),
    [(100, "100"), (0, "0"), (6.5, "6.5"), (0.125, "0.13"), (2.675, "2.68"), (-0.001, "0")],
)
def test_a_half_rounds_up(points, text):
    assert written(points) == text


def test_the_parts_shown_make_the_total_shown():
    marked = by_hand(student(), gate=Manual(10 / 3), save=Manual(10 / 3, 1 / 3))
    assert [task.score for task in marked.notebooks[1].tasks] == [3.33, 3.66]
    assert (marked.notebooks[1].score, marked.score) == (6.99, 81.99)


@pytest.mark.parametrize(
    ("state", "manual", "expected"),
    [
        ("passed", Manual(), ("full marks", 10, 0)),
        ("passed", Manual(0), ("no marks", 0, 0)),
        ("passed", Manual(12, 0.5), ("full marks", 12.5, 2.5)),
        ("failed", Manual(6.5), ("partial credit", 6.5, 0)),
        ("failed", Manual(extra=10), ("no marks", 10, 10)),
        ("not_attempted", Manual(), ("not attempted", 0, 0)),
    ],
)
def test_extra_credit_is_apart_from_what_the_answer_earned(state, manual, expected):
    one = student("ada", result(CUT, TaskResult("replay", state, "")))
    task = by_hand(one, replay=manual).by_task["replay"]
    assert (task.credit, task.score, task.extra) == expected


def test_work_that_was_not_graded_is_blank_and_not_zero():
    marked = by_hand(student("ada", *map(NotebookResult, STEMS)))
    assert (marked.score, {task.credit for task in marked.tasks}) == (None, {"not graded"})


def test_a_flag_on_code_ends_when_every_lost_task_is_marked():
    one = student("ada", result(GATE, "gate", "save", code_notes=[HUNG]))
    assert by_hand(one, gate=Manual(5)).status == "needs_review"
    assert by_hand(one, gate=Manual(5), save=Manual(0)).status == "repaired"


def test_a_manual_mark_does_not_say_whose_work_it_is():
    one = student("ada", result(CUT, "replay", code_notes=[TWO]))
    assert by_hand(one, replay=Manual(5)).withheld


@pytest.mark.parametrize(
    ("manual", "what"),
    [
        (Manual(5), "manual mark"),
        (Manual(extra=1), "extra credit"),
        (Manual(comment="a"), "comment"),
    ],
)
def test_a_changed_answer_is_flagged_under_any_entry(manual, what):
    marked = by_hand(student(), replay=replace(manual, stale=True))
    assert marked.status == "needs_review"
    assert marked.notes[0].text == f"replay: the answer has changed since its {what}"


def test_a_review_clears_every_flag_and_changes_no_mark():
    one = student("ada", result(CUT, "replay", code_notes=[HUNG], file_notes=[TWO]), notes=[TWO])
    before, after = by_hand(one), by_hand(reviewed(one))
    assert (before.status, before.withheld, before.score) == ("needs_review", True, 90)
    assert (after.status, after.withheld, after.score) == ("graded", False, 90)
    assert by_hand(reviewed(one).without_text()).notes == after.notes


def test_new_files_bring_back_only_the_flags_that_are_about_them():
    one = reviewed(
        student("ada", result(CUT, code_notes=[HUNG]), notes=[TWO], submissions=uploaded("1"))
    )

    def flagged(**changes):
        notes = by_hand(replace(one, **changes)).notes
        return [note.text for note in notes if note.status == "needs_review"]

    assert flagged(submissions=uploaded("1", "1")) == []
    assert flagged(submissions=uploaded("1", "2")) == [TWO.text]
    again = student("ada", result(CUT, code_notes=[HUNG], kept_as="attempts/2.ipynb"))
    assert flagged(notebooks=again.notebooks) == [f"{CUT}: {HUNG.text}"]


def test_a_mark_on_another_version_is_flagged_and_its_comment_kept():
    marked = mark(student(), {TaskPlace("1", LIVE, "live_pieces"): Manual(12, comment="Close")})
    assert (marked.score, marked.status) == (100, "needs_review")
    assert marked.notes[-1].text == f"{LIVE}: live_pieces: comment: Close"


def test_the_sheets_keep_their_columns_and_say_a_shared_note_once(tmp_path):
    mended = [result(stem, code_notes=[Note("mended")]) for stem in (CUT, GATE)]
    marks = [by_hand(student("ada", *mended, name="=Ada", notes=[HUNG]), replay=Manual(2.675))]
    outputs.write_grades(tmp_path / "grades.csv", marks)
    outputs.write_roster(tmp_path / "roster.csv", marks)
    assert list(read_grades(tmp_path)["ada"].items()) == [
        *{"student": "ada", "status": "needs_review", "score": "92.68", "max_score": "100"}.items(),
        *zip(STEMS, ["2.68", "25", "25", "25", "15"], strict=True),
        ("name", "'=Ada"),
        ("notes", f"the code hung; {CUT}, {GATE}: mended; replay: manual mark 2.68"),
    ]
    assert list(read_grades(tmp_path, "roster.csv")["ada"].items()) == [
        *{"student": "ada", "name": "'=Ada", "hand_in_id": ""}.items(),
        ("feedback", "feedback/ada.html"),
    ]
