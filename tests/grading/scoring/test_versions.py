"""Each notebook is marked on its own version of the course."""

import json
import shutil
import zipfile
from dataclasses import replace

import pytest

from harness.course.merging import merge
from harness.course.update import update
from harness.grading.check import check
from harness.grading.scoring.scorer import Scorer
from harness.grading.scoring.student import best_result
from harness.grading.uploads import manifest
from harness.notebook import outline
from harness.notebook.ipynb import MIME, read_notebook
from harness.notebook.outline import GRADED, NOTEBOOKS, VERSION
from harness.notebook.recognise import recognise, reference
from tests.grading.notebooks import (
    ABORT,
    CUT,
    FOOL,
    GATE,
    HOLDS_ALL_PIECES,
    LIVE,
    STEMS,
    WRONG_REPLAY,
    Draft,
    answer,
    gather,
    grade,
    gradebook,
    read_grades,
    solved,
    whole_set,
    write_tree,
    zipped,
)

pytestmark = [pytest.mark.shipped_course, pytest.mark.usefixtures("warm")]
EVERY = [(course, stem) for course, each in outline.versions().items() for stem in each]


def updated(draft, to=VERSION):
    now = read_notebook(draft.data).course
    old, new = (reference(outline.versions()[course][draft.stem]) for course in (now, to))
    draft.json = json.loads(merge(draft.data, old, new))
    draft.cells = draft.json["cells"]
    return draft


def saved_as_passed(draft, task):
    data = {MIME: {"version": 1, "task": task, "passed": True, "state": "passed"}}
    draft.cell(f"{task}_check")["outputs"] = [{"output_type": "display_data", "data": data}]
    return draft


def flags(result):
    return [note.text for note in result.all_notes if note.status == "needs_review"]


def test_the_released_tasks_and_points_are_read_from_its_notebooks():
    assert [{task.id: task.points for task in each.tasks} for each in outline.graded("1")] == [
        {"replay": 10},
        {"gate": 15, "save": 10},
        {"sweep": 10, "fool": 5, "terminator": 10},
        {"commit_once": 15, "retry": 10},
        {"live_pieces": 15},
    ]


def test_the_current_notebooks_could_be_kept_in_the_same_way():
    blank = [replace(each, tasks=(), deeper=()) for each in NOTEBOOKS]
    assert list(map(outline._with_tasks, blank)) == list(NOTEBOOKS)


@pytest.mark.parametrize(("course", "stem"), EVERY)
def test_a_notebook_says_its_version_and_is_known_without_it(course, stem):
    notebook = outline.versions()[course][stem]
    document = read_notebook(Draft(stem, course=course).data)
    assert (document.course, recognise(document)) == (course, notebook)
    for ids in (False, True) if notebook.points else ():
        assert recognise(read_notebook(solved(stem, course).strip(ids=ids).data)) == notebook


def test_old_cells_pasted_into_a_new_file_are_marked_as_old():
    draft = solved(FOOL, "1")
    draft.json["metadata"] = Draft(FOOL).json["metadata"]
    assert recognise(read_notebook(draft.data)).course == "1"


def test_an_unknown_version_is_named_and_is_no_zero(score):
    draft = solved(GATE)
    draft.json["metadata"]["half_sentence"]["course"] = "acme-3"
    result = score(draft)
    assert result.tasks == []
    assert "version 'acme-3' of the course, and this kit has only 1, 2, 3" in flags(result)[0]
    fields = {"version": 1, "student": "ada", "course": "9"}
    work = gather({manifest.NAME: json.dumps(fields).encode()})
    (problem,) = work.problems
    assert "version '9'" in problem.text


@pytest.mark.slow
def test_the_optional_part_is_not_run_and_causes_no_note(score):
    draft = solved(FOOL).write("terminator", "exit()").write("03-terminator-map", "exit()")
    draft.insert("exit()", after="terminator_check").delete("terminator_check")
    result = score(draft)
    assert (result.points, result.all_notes) == (25, [])
    assert [task.task for task in result.tasks] == ["sweep", "fool", "finish_reason"]


@pytest.mark.slow
@pytest.mark.parametrize("helper", ["TERMINATOR", "own()"])
def test_an_answer_can_use_a_name_from_the_optional_part(score, helper):
    draft = solved(FOOL).write("fool", f"def fool():\n    {helper}\n    return '1\\n2'")
    assert score(draft.write("03-terminator-map", "def own(): pass")).points == 25


@pytest.mark.slow
@pytest.mark.parametrize("comment", ["", "  # Hm."])
def test_an_untouched_repair_cell_is_not_attempted(score, comment):
    _, retry = score(solved(ABORT).write("retry", Draft(ABORT).source("retry") + comment)).tasks
    assert (retry.state, retry.misconception) == ("not_attempted", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "course", "points"),
    [
        (lambda: updated(solved(FOOL, "1")), "1", 25),
        (lambda: updated(solved(FOOL, "1")).write("terminator", ""), "3", 15),
        (lambda: updated(solved(FOOL, "2")), "2", 25),
        (lambda: updated(solved(FOOL, "2")).write("sweep", answer("sweep")), "3", 25),
        (lambda: updated(updated(solved(FOOL, "1"), to="2")), "1", 25),
        (lambda: updated(solved(ABORT, "2")), "3", 25),
        (lambda: updated(solved(LIVE, "2")), "3", 15),
        (lambda: updated(solved(LIVE, "1")), "1", 15),
        (lambda: updated(solved(LIVE, "1")).write("mend", answer("mend")), "3", 15),
        (
            lambda: updated(solved(LIVE, "1").write("live_pieces", "x = 1")).write(
                "mend", answer("mend")
            ),
            "3",
            10,
        ),
    ],
)
def test_an_updated_notebook_earns_the_higher_of_its_two_scores(score, make, course, points):
    result = score(make())
    assert (result.course, result.points) == (course, points)
    assert all(note.status == "graded" for note in result.all_notes)


@pytest.mark.slow
def test_the_copy_that_update_keeps_is_no_second_attempt(score):
    files = {f"work/old/{CUT}-1.ipynb": solved(CUT, "1").data}
    result = score(Draft(CUT), files | {f"work/{CUT}.ipynb": updated(solved(CUT, "1")).data})
    assert (result.points, result.course, result.all_notes) == (10, VERSION, [])


@pytest.mark.slow
def test_a_saved_pass_that_the_corrected_check_fails_is_flagged(score):
    def held():
        return solved(LIVE, "1").write("live_pieces", HOLDS_ALL_PIECES)

    flag = "live_pieces passed when the notebook was saved, but fails the current check"
    assert flags(score(held())) == []
    assert flags(score(saved_as_passed(held(), "live_pieces"))) == [flag]
    after_update = updated(saved_as_passed(held(), "live_pieces"))
    assert flags(score(after_update)) == [flag]
    assert flags(score(after_update.append("live_pieces", "x = 1"))) == []
    wrong = solved(FOOL, "1").write("sweep", "def sweep(*args, **options):\n    return []")
    assert "sweep passed when" in flags(score(updated(saved_as_passed(wrong, "sweep"))))[0]


@pytest.mark.slow
def test_a_lowered_mark_stays_flagged_until_the_answer_changes(score, kernels):
    def again(source, earlier):
        work = gather({f"{CUT}.ipynb": Draft(CUT).write("replay", source).data})
        return best_result(GRADED[0], work, Scorer(kernels, 20), replace(earlier, fingerprint=""))

    failed = score(Draft(CUT).write("replay", WRONG_REPLAY))
    lowered = again(WRONG_REPLAY, replace(failed, tasks=[replace(failed.tasks[0], state="passed")]))
    assert flags(lowered) == ["replay passed in an earlier run, but fails the current check"]
    assert flags(again(WRONG_REPLAY, lowered)) == flags(lowered)
    assert flags(again(f"{WRONG_REPLAY}x = 1", lowered)) == []


@pytest.mark.slow
def test_check_gives_released_work_100_and_names_its_version(tmp_path, capsys):
    assert check([write_tree(tmp_path, whole_set(solved(GATE), course="1"))]) == 0
    said = capsys.readouterr().out
    assert said.count("(version 1 of the course)") == 4
    for words in ("✓ sweep  (10 / 10)", "✓ live_pieces  (15 / 15)", "Score: 100 / 100"):
        assert words in said


@pytest.mark.slow
@pytest.mark.parametrize("course", ["1", "2"])
@pytest.mark.parametrize("is_updated", [False, True])
def test_full_marks_stay_full_with_or_without_update(course, is_updated, tmp_path, capsys):
    work = write_tree(tmp_path, whole_set(course=course))
    if is_updated:
        assert update(work) == 0
    assert check([work]) == 0
    assert "Score: 100 / 100" in capsys.readouterr().out


def submitted(out):
    """The score of each notebook that formgrader lists, which must each have a file."""
    with gradebook(out) as book:
        rows = (n for each in book.students for s in each.submissions for n in s.notebooks)
        found = {(n.student.id, n.assignment.name, n.name): n.score for n in rows}
    files = out.glob("autograded/*/*/*.ipynb")
    assert {(*path.parts[-3:-1], path.stem) for path in files} == found.keys()
    return found


@pytest.mark.slow
def test_a_class_may_mix_versions(tmp_path, capsys):
    from nbgrader.nbgraderformat import read

    out = tmp_path / "out"
    students = {
        "new": {f"{LIVE}.ipynb": solved(LIVE).data},
        "old": {f"{LIVE}.ipynb": solved(LIVE, "1").data},
        "mix": whole_set(solved(LIVE, "1"), updated(solved(FOOL, "1"))),
    }
    grade(write_tree(tmp_path / "in", students), out)
    assert "Version 3: 2 students\n  Version 1: 2 students" in capsys.readouterr().out
    rows = read_grades(out)
    assert [(row["score"], row["max_score"]) for row in rows.values()] == [
        ("100", "100"),
        ("15", "100"),
        ("15", "100"),
    ]
    assert rows["mix"]["status"] == "graded"
    found = submitted(out)
    assert len(found) == 15
    assert {key[1:]: points for key, points in found.items() if key[0] == "mix"} == {
        ("workshop", CUT): 10,
        ("workshop", GATE): 25,
        ("workshop-v1", FOOL): 25,
        ("workshop", ABORT): 25,
        ("workshop-v1", LIVE): 15,
    }
    assert {name for student, name, _ in found if student == "old"} == {"workshop-v1"}
    with (out / "autograded/mix/workshop-v1" / f"{FOOL}.ipynb").open(encoding="utf-8") as file:
        cells = read(file, as_version=4).cells
    points = {cell.id: cell.metadata.get("nbgrader", {}).get("points") for cell in cells}
    assert (points["sweep_check"], points["finish_reason_check"]) == (10, None)
    report = (out / "report.html").read_text(encoding="utf-8")
    assert all(mean in report for mean in ("15 / 15", "5 / 5"))
    assert report.count('<th scope="row">live_pieces <span') == 2


@pytest.mark.slow
def test_manual_marks_follow_a_student_from_the_released_version(tmp_path, root):
    out, source = tmp_path / "out", tmp_path / "in"
    with zipfile.ZipFile(root / "tests/promises/6447199/graded.zip") as archive:
        archive.extractall(out)

    def mark_live_pieces(score):
        with gradebook(out) as book:
            book.find_grade("live_pieces_check", LIVE, "workshop", "ada").manual_score = score
            book.db.commit()

    mark_live_pieces(12)
    write_tree(source, {"ada": {f"{stem}.ipynb": solved(stem).data for stem in (CUT, LIVE)}})
    for _ in range(2):
        grade(source, out)
        ada = read_grades(out)["ada"]
        assert [ada[stem] for stem in STEMS] == ["6.5", "25", "20", "15", "15"]
        for words in ("cut first", "changed since its manual mark", "manual mark 12 for live_p"):
            assert words in ada["notes"]
    assert submitted(out)["ada", "workshop-v3", CUT] == 6.5
    mark_live_pieces(None)
    grade(source, out)
    assert "live_pieces" not in read_grades(out)["ada"]["notes"]
    assert [key[1] for key in sorted(submitted(out), key=lambda key: key[2]) if "ada" in key] == [
        *("workshop-v3", "workshop", "workshop", "workshop", "workshop-v3")
    ]


@pytest.fixture
def own_version(tmp_path, monkeypatch):
    """An instructor's version, "mine": the released one, with 30 points for `replay`."""
    earlier = shutil.copytree(outline.EARLIER, tmp_path / "earlier")
    for path in shutil.copytree(earlier / "1", earlier / "mine").rglob("*.ipynb"):
        notebook = json.loads(path.read_bytes())
        notebook["metadata"]["half_sentence"] |= {"version": 2, "course": "mine"}
        for cell in notebook["cells"]:
            if cell["id"] == "replay_check":
                cell["metadata"]["nbgrader"]["points"] = 30
        path.write_text(json.dumps(notebook), encoding="utf-8")
    monkeypatch.setattr(outline, "EARLIER", earlier)
    outline.versions.cache_clear()
    yield "mine"
    outline.versions.cache_clear()


@pytest.mark.slow
def test_another_version_is_just_a_folder_and_mixed_totals_are_flagged(tmp_path, own_version):
    mine = {f"{CUT}.ipynb": solved(CUT, own_version).data}
    students = {"ada": mine, "bo": {"a.zip": zipped(mine | {"b.ipynb": solved(GATE).data})}}
    grade(write_tree(tmp_path / "in", students), tmp_path / "out")
    ada, bo = read_grades(tmp_path / "out").values()
    assert [(row["score"], row["max_score"]) for row in (ada, bo)] == [("30", "120"), ("55", "120")]
    assert ("different totals" in ada["notes"], "different totals" in bo["notes"]) == (False, True)
