"""`grade` beside stock nbgrader on two classes, and `grade` on a class ten times the size.

    python benchmarks/grade.py [STUDENTS] [--parts PART ...]

right   Every answer is right. `grade`, `grade` again with nothing new, then stock nbgrader.
mixed   An answer is right 7 times in 10, wrong twice and blank once. The same three runs.
large   Ten times as many mixed students, with memory. Then the same again, with nothing new.

Each student hands in all five notebooks, with answers from the tests' catalogue. No two notebooks
hold the same code. No answer sleeps or loops for ever: stock nbgrader would wait for it in the
demonstrations, which `grade` does not run. The benchmark fails if stock nbgrader meets a timeout,
if the two graders' marks differ, or if a re-run changes one.
"""

import argparse
import csv
import json
import os
import shutil
import sys
import sysconfig
import tempfile
import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import psutil
from nbgrader.api import Gradebook

from harness.grading.scoring.kernels.launch import cores
from harness.notebook.outline import GRADED, material

CATALOGUE = Path(__file__).resolve().parent.parent / "tests" / "lessons" / "catalogue"
ASSIGNMENT = "workshop"
TIMEOUT = "Timeout waiting for"  # What nbgrader logs, before it goes on and exits with 0.
ALL_RIGHT, MIXED = (1, 0, 0), (7, 2, 1)  # The odds of a right, a wrong and a blank answer.
Odds = tuple[int, int, int]
Marks = dict[tuple[str, str], float]  # by student and notebook


@dataclass
class Cost:
    seconds: float = 0.0
    grader_bytes: int = 0  # the peak of the command's own process
    all_bytes: int = 0  # the peak with its kernels, shared pages counted once


def answers(task: str, kind: str) -> list[str]:
    table = tomllib.loads((CATALOGUE / f"{task}.toml").read_text(encoding="utf-8"))[kind]
    cells = (each["cell"] for each in table.values() if each.get("diagnosis") != "any.endless")
    cells = (cell for cell in cells if "sleep" not in cell)
    # Some answers use a name that only the first version's notebooks imported.
    return ["from harness import SyntaxGate\n" * ("SyntaxGate" in cell) + cell for cell in cells]


def write_class(folder: Path, size: int, odds: Odds) -> None:
    tasks = [task.id for notebook in GRADED for task in notebook.tasks]
    pools = {task: (answers(task, "right"), answers(task, "wrong"), [""]) for task in tasks}
    rng = Random(0)
    for number in range(size):
        target = folder / "submitted" / f"s{number:03}" / ASSIGNMENT
        target.mkdir(parents=True)
        for notebook in GRADED:
            content = json.loads((material("notebooks") / notebook.path).read_bytes())
            for cell in (cell for cell in content["cells"] if cell["id"] in pools):
                answer = rng.choice(rng.choices(pools[cell["id"]], odds)[0])
                # A statement, since a grader could fairly pass over a comment.
                cell["source"] = f"{answer or ''.join(cell['source'])}\nSTUDENT = {number}"
            (target / notebook.path).write_text(json.dumps(content), encoding="utf-8")


def run(folder: Path, *arguments: str, watch_memory: bool = False) -> Cost:
    cost, started = Cost(), time.perf_counter()
    with (folder / "log").open("w+", encoding="utf-8") as log:
        process = psutil.Popen(
            [sys.executable, "-m", *arguments], cwd=folder, stdout=log, stderr=log
        )
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                cost.grader_bytes = max(cost.grader_bytes, process.memory_info().rss)
                family = [process, *process.children(recursive=True)]
                sizes = (each.memory_full_info() for each in family)
                cost.all_bytes = max(cost.all_bytes, sum(getattr(s, "pss", s.uss) for s in sizes))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
        failed = process.wait()
        cost.seconds = time.perf_counter() - started
        log.seek(0)
        said = log.read()
    if failed or "Not sandboxed" in said:
        sys.exit(said[-3000:] or f"{arguments[0]} exited with {failed}")
    if TIMEOUT in said:
        where = said[: said.index(TIMEOUT)][-1000:]
        sys.exit(f"{where}\nStock nbgrader met a timeout here, so its time is no fair figure.")
    return cost


def ours(folder: Path, *, watch_memory: bool = False) -> tuple[Cost, Marks]:
    cost = run(folder, "harness", "grade", "submitted", "--out", "out", watch_memory=watch_memory)
    with (folder / "out" / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return cost, {(r["student"], n.stem): float(r[n.stem]) for r in rows for n in GRADED}


def stock(folder: Path) -> tuple[float, float, Marks]:
    (folder / "source" / ASSIGNMENT).mkdir(parents=True)
    for notebook in GRADED:
        shutil.copy(material("solutions") / notebook.path, folder / "source" / ASSIGNMENT)
    run(folder, "nbgrader", "generate_assignment", ASSIGNMENT)
    grading = run(folder, "nbgrader", "autograde", ASSIGNMENT).seconds
    feedback = run(folder, "nbgrader", "generate_feedback", ASSIGNMENT).seconds
    with Gradebook(f"sqlite:///{folder / 'gradebook.db'}") as book:
        marks = {
            (submission.student_id, notebook.name): notebook.score
            for submission in book.assignment_submissions(ASSIGNMENT)
            for notebook in submission.notebooks
        }
    return grading, feedback, marks


def show(what: str, figure: str, remark: str = "") -> None:
    print(f"  {what:<18}{figure:>9}   {remark}".rstrip(), flush=True)


def require_same(marks: Marks, others: Marks) -> None:
    if marks != others:
        sys.exit(f"The marks differ: {sorted(marks.items() ^ others.items())}")


def again(folder: Path, marks: Marks) -> float:
    """The seconds that a run with nothing new takes."""
    cost, later = ours(folder)
    require_same(marks, later)
    show("nothing new", f"{cost.seconds:.2f} s", "the marks are identical")
    return cost.seconds


def beside_stock(odds: Odds, folder: Path, size: int) -> None:
    write_class(folder, size, odds)
    cost, marks = ours(folder)
    mean = sum(marks.values()) / size
    show("grade", f"{cost.seconds:.1f} s", f"{size} students, with a mean mark of {mean:.1f}")
    show("first / re-run", f"{cost.seconds / again(folder, marks):.1f} x", "the target is 10")
    if odds == ALL_RIGHT:
        full = {each.stem: float(each.points) for each in GRADED}
        require_same(marks, {(student, stem): full[stem] for student, stem in marks})
    grading, feedback, theirs = stock(folder)
    steps = f"autograde {grading:.1f}, generate_feedback {feedback:.1f}"
    show("stock nbgrader", f"{grading + feedback:.1f} s", steps)
    require_same(marks, theirs)
    ratio = (grading + feedback) / cost.seconds
    show("stock / grade", f"{ratio:.1f} x", "the marks are identical; the target is 15")


def large(folder: Path, size: int) -> None:
    write_class(folder, 10 * size, MIXED)
    cost, marks = ours(folder, watch_memory=True)
    show("grade", f"{cost.seconds:.1f} s", f"{10 * size} students")
    with_kernels = f"in the grader, and {cost.all_bytes / 1e6:.0f} MB with its kernels"
    show("peak memory", f"{cost.grader_bytes / 1e6:.0f} MB", with_kernels)
    show("first / re-run", f"{cost.seconds / again(folder, marks):.1f} x")


PARTS: dict[str, Callable[[Path, int], None]] = {
    "right": partial(beside_stock, ALL_RIGHT),
    "mixed": partial(beside_stock, MIXED),
    "large": large,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("students", nargs="?", type=int, default=20)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    if options.students < 1:
        parser.error("a class needs at least one student")
    # Stock nbgrader runs the `alembic` command, and the environment may not be activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    print(f"{cores()} cores, sandbox on")
    for part in options.parts:
        print(part, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), options.students)


if __name__ == "__main__":
    main()
