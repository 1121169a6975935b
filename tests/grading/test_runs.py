"""A week of uploads into one results folder. A mark depends on the work, and on nothing else."""

import itertools
import random
import zipfile
from contextlib import nullcontext

import pytest

from harness.grading import command, limits
from harness.grading.records import results_folder
from harness.grading.scoring import steps
from harness.grading.scoring.attempts import attempts
from harness.grading.scoring.copies import StudentFiles
from harness.notebook.outline import GRADED
from harness.system.locks import only_run
from tests.grading.notebooks import (
    CUT,
    FOOL,
    GATE,
    LIVE,
    STEMS,
    WRONG_REPLAY,
    Draft,
    answer,
    as_uploads,
    by_hand,
    gradebook,
    handed_in,
    read_grades,
    snapshot,
    solved,
    write_tree,
    zipped,
)
from tests.grading.publish.exports import SHEETS
from tests.shipped import IS_SHIPPED, WHY_SKIPPED

if not IS_SHIPPED:  # A mark would come too late for the notebooks below.
    pytest.skip(WHY_SKIPPED, allow_module_level=True)

RIGHT, WRONG = solved(CUT), Draft(CUT).write("replay", WRONG_REPLAY)
ALSO_WRONG = Draft(CUT).write("replay", f"{WRONG_REPLAY}again = 1")
HALF_GATE = Draft(GATE).write("gate", answer("gate"))
OTHER_HALF = Draft(GATE).write("save", answer("save"))


def files(*drafts):
    return {f"{draft.stem}.ipynb": draft.data for draft in drafts}


def hand_in(student, working_folder, *drafts, day=1):
    return handed_in(student, working_folder, files(*drafts), day)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def run_each_once():
    """These tests are about bookkeeping, so the same cells need a real kernel only once."""
    usual, done = steps.run, {}

    def run(plan, files, *more):
        if (key := repr((plan, files))) not in done:
            done[key] = usual(plan, files, *more)
        return done[key]

    return run


@pytest.fixture
def grade(kernels, run_each_once, tmp_path, out, monkeypatch):
    """Grade one upload, and give the rows. Every run uses the same warm kernels, to save time."""

    monkeypatch.setattr(command, "launcher", lambda *_, **__: nullcontext(kernels))
    monkeypatch.setattr(command, "CELL_SECONDS", 20)
    monkeypatch.setattr(steps, "run", run_each_once)
    sources = (tmp_path / str(number) / "submissions" for number in itertools.count())

    def grade(upload, into=out, **options):
        assert (
            command.grade(write_tree(next(sources), upload), into, no_sandbox=True, **options) == 0
        )
        return read_grades(into)

    return grade


def page(out, student):
    feedback = read_grades(out, "roster.csv")[student]["feedback"]
    return (out / feedback).read_text(encoding="utf-8")


WEEK = [
    {"half-sentence-ada.zip": hand_in("ada", "a", RIGHT, HALF_GATE)},
    {"half-sentence-ada (1).zip": hand_in("ada", "a", WRONG, solved(GATE), day=2)},
    {"half-sentence-ada (2).zip": hand_in("ada", "a", ALSO_WRONG, solved(FOOL, "1"), day=3)},
    {"half-sentence-alex.zip": hand_in("alex", "b", RIGHT)},
    {"half-sentence-alex (1).zip": hand_in("alex", "c", WRONG, HALF_GATE)},
    {f"bao/{GATE}.ipynb": HALF_GATE.data},
    {f"bao/again/{GATE}.ipynb": OTHER_HALF.data},
    {f"bao/{CUT}.ipynb": RIGHT.data[:500]},
    {f"cy_{CUT}.json": WRONG.data},
    {f"cy_{CUT}-1.ipynb": ALSO_WRONG.data},
]


def outcome(out):
    """The marks, the notes, and each attempt, with the one that counts first."""
    counted = {
        (student.id, result.stem): [each.attempt for each in (result, *result.attempts)]
        for student in results_folder.saved(out)
        for result in student.notebooks
    }
    with gradebook(out) as book:
        scores = {each.lms_user_id: each.score for each in book.students}
    return read_grades(out), counted, scores, len(list(out.glob("feedback/*")))


@pytest.mark.slow
def test_no_order_or_batching_changes_a_mark_a_note_or_the_attempt_that_counts(grade, out):
    def together(uploads):
        return {name: data for upload in uploads for name, data in upload.items()}

    rows = grade(together(WEEK))
    assert [row["score"] for id, row in rows.items() if "alex" not in id] == ["60", "15", "0"]
    assert sorted(row["score"] for id, row in rows.items() if "alex" in id) == ["10", "15"]
    for seed in range(5):
        dice, other = random.Random(seed), out.with_name(f"out-{seed}")
        batches = [[], [], []]
        for upload in WEEK + dice.sample(WEEK, 3):  # Some come twice.
            dice.choice(batches).append(upload)
        for batch in filter(None, batches):
            grade(together(batch), other)
        assert outcome(other) == outcome(out), seed


def test_which_attempts_are_past_the_limit_does_not_depend_on_order():
    def run(numbers):
        work = StudentFiles()
        for number in numbers:
            draft = Draft(CUT).write("replay", f"x = {number}")
            work.add(as_uploads(files(draft)), when=f"2026-03-01T10:00:{number:02}")
        return [each.copy.when for each in attempts(GRADED[0], work).values()][: limits.COPIES]

    numbers = range(limits.COPIES + 3)
    newest_first = [f"2026-03-01T10:00:{number:02}" for number in numbers[:2:-1]]
    for seed in range(5):
        assert run(random.Random(seed).sample(numbers, len(numbers))) == newest_first


@pytest.mark.slow
def test_too_many_attempts_are_flagged(grade, monkeypatch):
    monkeypatch.setattr(limits, "COPIES", 2)
    copies = {f"v{n}": files(each) for n, each in enumerate((RIGHT, WRONG, ALSO_WRONG))}
    assert "more than 2 different copies" in grade({"ada": copies})["ada"]["notes"]


@pytest.mark.slow
def test_a_copy_that_could_not_count_is_flagged_until_no_mark_can_depend_on_it(score):
    spoiled = {
        f"a/{CUT}.ipynb": RIGHT.data[:500],
        f"0/{CUT}.ipynb": Draft(CUT).write("replay", "import os; os._exit(0)").data,
    }
    for draft, status in ((WRONG, "needs_review"), (RIGHT, "repaired")):
        *doubts, several = score(draft, spoiled | files(draft)).file_notes
        assert [note.status for note in doubts] == [status] * 2
        assert "truncated" in doubts[0].text
        assert "ended the kernel" in doubts[1].text
        assert "2 different copies" in several.text


@pytest.mark.slow
def test_a_run_with_nothing_new_runs_nothing_and_changes_nothing(grade, out, monkeypatch):
    rows = grade(WEEK[0] | WEEK[1])
    before = snapshot(out / "records") | snapshot(out / "feedback")
    monkeypatch.setattr(steps, "run", None)
    assert grade(WEEK[0]) == rows
    assert snapshot(out / "records") | snapshot(out / "feedback") == before


@pytest.mark.slow
def test_kept_work_is_graded_again_when_the_checks_change(grade, kernels, monkeypatch):
    with monkeypatch.context() as lenient:
        lenient.setattr(kernels, "environment_hash", "an earlier kit")
        lenient.setattr(steps, "passed", lambda *_: True)
        assert grade({"ada": files(WRONG)})["ada"]["score"] == "10"
    ada, bo = grade({"bo": files(WRONG)}).values()
    assert (ada["score"], bo["score"]) == ("0", "0")
    assert "replay passed in an earlier run, but fails the current check" in ada["notes"]


@pytest.mark.slow
@pytest.mark.parametrize("order", [("1", "3"), ("3", "1")])
def test_nobody_loses_marks_for_a_task_that_their_version_lacked(grade, order):
    drafts = {"1": solved(LIVE, "1"), "3": Draft(LIVE).write("live_pieces", answer("live_pieces"))}
    for version in order:
        ada = grade({"ada": files(drafts[version])})["ada"]
    assert (ada[LIVE], ada["max_score"]) == ("15", "100")


@pytest.mark.slow
def test_a_changed_answer_is_flagged_under_any_entry_even_on_a_tie(grade, out):
    entries = {"ada": {"score": 4}, "bo": {"extra": 1}, "cy": {"comment": "Close"}, "di": {}}
    grade({id: files(WRONG) for id in entries})
    for id, entry in entries.items():
        by_hand(out, id, "replay", **entry)
    assert not any("changed" in row["notes"] for row in grade({"di": files(WRONG)}).values())
    for _ in range(2):
        ada, bo, cy, di = grade({id: files(ALSO_WRONG) for id in entries}).values()
        for row, what in ((ada, "manual mark"), (bo, "extra credit"), (cy, "comment")):
            assert f"replay: the answer has changed since its {what}" in row["notes"]
        assert "changed" not in di["notes"]
    rows = grade({"di": files(WRONG)}, reviewed=["all"]).values()
    assert [(row["status"], row["score"]) for row in rows] == [
        ("graded", score) for score in ("4", "1", "0", "0")
    ]


@pytest.mark.slow
def test_a_review_clears_one_students_flags_until_new_work_brings_more(grade, out):
    upload = {"ada": files(RIGHT), "bo": files(RIGHT)}
    with pytest.raises(ValueError, match="no results to review"):
        grade(upload, reviewed=["ada"])
    grade(upload)
    with pytest.raises(ValueError, match=r"names nobody.*adda"):
        grade(upload, reviewed=["adda"])
    for reviewed in (["ada"], []):
        rows = grade(upload, reviewed=reviewed).values()
        assert [row["status"] for row in rows] == ["graded", "needs_review"]
    assert grade({"ada": files(WRONG)}, reviewed=["ada"])["ada"]["status"] == "needs_review"


@pytest.mark.slow
def test_two_people_with_one_id_never_see_each_others_code(grade, out):
    one, two = (solved(CUT).append("replay", f"# by_{who}") for who in ("one", "two"))
    grade({"half-sentence-alex.zip": hand_in("alex", "b", one)})
    rows = grade({"half-sentence-alex.zip": hand_in("alex", "c", two)})
    assert [row["status"] for row in rows.values()] == ["needs_review"] * 2
    pages = [path.read_text(encoding="utf-8") for path in out.glob("feedback/*")]
    assert len(pages) == 2
    assert not any("by_one" in text and "by_two" in text for text in pages)


@pytest.mark.slow
def test_rows_that_a_roster_joins_keep_the_marks_and_comments_of_both(grade, out, tmp_path, capsys):
    grade({"quillada_4101_90017_work.pdf": b"%PDF-1.7"})
    assert len(grade({"half-sentence-aquill.zip": hand_in("aquill", "a", WRONG)})) == 2
    by_hand(out, "4101", "gate", score=12)
    by_hand(out, "aquill", "replay", score=4, comment="Mind the cut")
    export = write_tree(tmp_path, {"export.csv": SHEETS["canvas"].data()}) / "export.csv"
    for options in ({"roster": export, "column": "Streams"}, {}):
        rows = grade({"quillada_4101_90017_work.pdf": b"%PDF-1.7"}, **options)
        assert {id: row["score"] for id, row in rows.items()} == {"4101": "16"}
        assert "changed since" not in rows["4101"]["notes"]
        assert "Mind the cut" in page(out, "4101")
    assert "No longer in the class" not in capsys.readouterr().out
    assert not list(out.glob("*/aquill*"))
    with gradebook(out) as book:
        assert [(each.id, each.score) for each in book.students] == [("4101", 16)]


@pytest.mark.slow
def test_a_join_does_not_flag_a_manual_mark_whose_answer_is_the_same(grade, out, tmp_path):
    upload = {"aquill": files(WRONG), "0071": files(solved(GATE))}
    grade(upload)
    by_hand(out, "aquill", "replay", score=4)
    export = write_tree(tmp_path, {"export.csv": SHEETS["canvas"].data()}) / "export.csv"
    (row,) = grade(upload, roster=export, column="Streams").values()
    assert (row["score"], "changed since" in row["notes"]) == ("29", False)


@pytest.mark.slow
def test_a_folder_that_may_hold_two_people_shows_no_code_until_it_is_reviewed(grade, out):
    upload = {"Mon": {"ada.ipynb": RIGHT.data, "bo.ipynb": WRONG.data}, "cy": files(RIGHT)}
    assert "possibly several people" in grade(upload)["Mon"]["notes"]
    assert "def replay" not in page(out, "Mon")
    grade(upload, reviewed=["Mon"])
    assert "def replay" in page(out, "Mon")


@pytest.mark.slow
def test_a_conflicted_copy_of_a_record_stops_the_run_and_changes_nothing(grade, out):
    grade({"ada": files(WRONG)})
    stale = (out / "records" / "ada.json").read_bytes()
    grade({"ada": files(RIGHT)})
    copy = out / "records" / "ada (conflicted copy).json"
    copy.write_bytes(stale)
    before = snapshot(out)
    with pytest.raises(ValueError, match=r"conflicted copy\)\.json is a copy of ada\.json"):
        grade({"ada": files(RIGHT)})
    assert snapshot(out) == before
    copy.unlink()
    assert [row["score"] for row in grade({"ada": files(RIGHT)}).values()] == ["10"]


@pytest.mark.slow
def test_a_conflicted_copy_of_the_gradebook_stops_the_run_until_one_is_chosen(grade, out):
    upload, ours = {"ada": files(WRONG)}, out / "gradebook.db"
    grade(upload)
    unmarked = ours.read_bytes()
    by_hand(out, "ada", "replay", score=7)
    copy = ours
    for mark in (" (conflicted copy)", "-LAPTOP", " 2", ".sync-conflict-20260102-030405-ABC"):
        copy = copy.rename(out / f"gradebook{mark}.db")
        ours.write_bytes(unmarked)
        before = snapshot(out)
        with pytest.raises(ValueError, match=r"may be a copy of gradebook\.db") as refusal:
            grade(upload, reviewed=["all"])
        assert (copy.name in str(refusal.value), snapshot(out)) == (True, before)
    copy.replace(ours)
    (out / "gradebook.db.2026-01-02-030405.000006").write_bytes(unmarked)  # nbgrader's own backup.
    assert grade(upload)["ada"]["score"] == "7"


@pytest.mark.slow
def test_a_dropped_student_leaves_no_row_page_or_file_but_keeps_manual_marks(grade, out, capsys):
    grade({"ada": files(RIGHT), "bo": files(WRONG), "cy": files(ALSO_WRONG)})
    by_hand(out, "cy", "replay", score=3)
    for id in ("bo", "cy"):
        (out / "records" / f"{id}.json").unlink()
    assert list(grade({"ada": files(RIGHT)})) == ["ada"]
    assert "with manual marks or comments: cy." in capsys.readouterr().out
    assert [path.name for path in out.glob("feedback/*")] == ["ada.html"]
    assert [path.read_bytes() for path in out.glob("attempts/*")] == [RIGHT.data]
    assert not list(out.glob("*/bo"))
    assert grade({"cy": files(ALSO_WRONG)})["cy"]["score"] == "3"


@pytest.mark.slow
def test_a_second_run_on_one_folder_is_refused_and_changes_nothing(grade, out):
    grade({"ada": files(RIGHT)})
    before = snapshot(out)
    with (
        only_run(out, out / results_folder.LOCK),
        pytest.raises(OSError, match="Another run is using"),
    ):
        grade({"bo": files(RIGHT)})
    assert snapshot(out) == before


@pytest.mark.slow
def test_a_students_own_module_is_part_of_the_attempt_whenever_it_comes(grade):
    uses = Draft(CUT).write("replay", "from my_tools import replay")
    ada = grade({"ada": files(uses)})["ada"]
    assert (ada["score"], "my_tools" in ada["notes"]) == ("0", True)
    assert grade({"ada": {"my_tools.py": answer("replay").encode()}})["ada"]["score"] == "10"
    worse = files(uses) | {"my_tools.py": WRONG_REPLAY.encode()}
    assert grade({"ada": worse})["ada"]["score"] == "10"


@pytest.mark.slow
def test_a_file_that_cannot_be_opened_is_named_and_not_called_missing(grade, out):
    whole = zipped(files(RIGHT))
    upload = {"ada.zip": whole[:100], "bo.rar": b"Rar!\x1a\x07\x00", "cy/work.pdf": b"%PDF-1.7"}
    rows = grade(upload | {"di.zip": whole})
    for name, id in zip(upload, ("ada", "bo", "cy"), strict=True):
        assert (rows[id]["status"], rows[id]["score"]) == ("needs_review", "")
        for text in (rows[id]["notes"], page(out, id)):
            assert name.split("/")[-1] in text
            assert "not handed in" not in text.lower()
    bo = grade({"bo": files(*map(solved, STEMS))})["bo"]
    assert (bo["status"], bo["score"]) == ("repaired", "100")


@pytest.mark.slow
def test_an_option_is_remembered_so_leaving_it_out_runs_nothing_again(grade, monkeypatch):
    rows = grade({"ada": files(RIGHT)}, cell_seconds=33)
    monkeypatch.setattr(steps, "run", None)
    assert grade({"ada": files(RIGHT)}) == rows


@pytest.mark.slow
def test_a_released_folder_keeps_its_work_as_an_attempt(grade, out, root):
    with zipfile.ZipFile(root / "tests/promises/6447199/graded.zip") as archive:
        archive.extractall(out)
    before = read_grades(out)["ada"]
    for _ in range(2):
        ada = grade({"ada": files(*(Draft(stem, course="1") for stem in STEMS))})["ada"]
        assert [ada[stem] for stem in STEMS] == [before[stem] for stem in STEMS]
        assert "2 different copies" in ada["notes"]


@pytest.mark.slow
def test_a_roster_is_filled_in_again_by_each_later_run_and_names_everyone(
    grade, out, tmp_path, capsys
):
    sheet = SHEETS["canvas"]
    export = write_tree(tmp_path, {"export.csv": sheet.data()}) / "export.csv"
    ada, zoe = ({f"{prefix}{CUT}.ipynb": RIGHT.data} for prefix in sheet.uploads)
    with pytest.raises(ValueError, match="2 columns could take the marks"):
        grade(ada, roster=export)
    assert not out.exists()
    grade(ada, roster=export, column="Streams")
    assert (out / "lms" / "export.csv").read_bytes() == sheet.filled("3")
    by_hand(out, "4101", "replay", score=7.5)
    grade(zoe)
    assert (out / "lms" / "export.csv").read_bytes() == sheet.filled("2.25", "3")
    assert export.read_bytes() == sheet.data()
    assert read_grades(out, "roster.csv")["4101"]["name"] == "Quill, Ada"
    assert "Li, Cy" in (out / "report.html").read_text(encoding="utf-8")
    with zipfile.ZipFile(out / "lms" / "feedback.zip") as archive:
        assert "Quill, Ada" in archive.read("quillada_4101_90017_feedback.ipynb").decode()
    with gradebook(out) as book:
        assert [book.find_student("4102").last_name, book.find_student("4102").first_name] == [
            "O'Brien",
            "Zoë",
        ]
    export.write_bytes(sheet.data("2.25", "1.00"))
    grade(zoe, roster=export, reviewed=["4102"])  # It is too early: that mark was not yet shown.
    assert not (out / "lms" / "export.csv").exists()
    assert "this folder did not write: O'Brien, Zoë (4102)." in capsys.readouterr().out
    grade(zoe, reviewed=["4102"])
    assert (out / "lms" / "export.csv").read_bytes() == sheet.filled("", "3")
