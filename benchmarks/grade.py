"""`grade` beside stock nbgrader on one class, and `grade` on a class ten times the size.

    python benchmarks/grade.py [STUDENTS]

Each student hands in all five notebooks. An answer is drawn from the catalogue: right 7 times in
10, wrong twice and blank once. No two notebooks hold the same code, and none loops for ever,
which would cost stock nbgrader 30 seconds a cell. Both graders must give the same marks.
"""

import csv
import json
import os
import shutil
import sys
import tempfile
import time
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import psutil
from nbgrader.api import Gradebook

from harness.grading.pool import cores
from harness.lessons.outline import GRADED, material

CATALOGUE = Path(__file__).resolve().parent.parent / "tests" / "lessons" / "catalogue"
ASSIGNMENT = "workshop"
Marks = dict[tuple[str, str], float]  # by student and notebook


@dataclass
class Cost:
    seconds: float = 0.0
    grader_bytes: int = 0  # the peak of the command's own process
    all_bytes: int = 0  # the peak with its kernels, shared pages counted once


def answers(task: str, kind: str) -> list[str]:
    table = tomllib.loads((CATALOGUE / f"{task}.toml").read_text(encoding="utf-8"))[kind]
    return [each["cell"] for each in table.values() if each.get("diagnosis") != "any.endless"]


def write_class(folder: Path, size: int) -> None:
    tasks = [task.id for notebook in GRADED for task in notebook.tasks]
    pools = {task: (answers(task, "right"), answers(task, "wrong"), [""]) for task in tasks}
    rng = Random(0)
    for number in range(size):
        target = folder / f"s{number:03}" / ASSIGNMENT
        target.mkdir(parents=True)
        for notebook in GRADED:
            content = json.loads((material("notebooks") / notebook.path).read_bytes())
            for cell in (cell for cell in content["cells"] if cell["id"] in pools):
                answer = rng.choice(rng.choices(pools[cell["id"]], (7, 2, 1))[0])
                cell["source"] = f"# {number}\n{answer or ''.join(cell['source'])}"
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
            time.sleep(0.5)
        failed = process.wait()
        cost.seconds = time.perf_counter() - started
        log.seek(0)
        if (said := log.read()) and (failed or "Not sandboxed" in said):
            sys.exit(said[-3000:])
    return cost


def ours(folder: Path, *, watch_memory: bool) -> tuple[Cost, Marks]:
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


def main(size: int = 20) -> None:
    # Stock nbgrader runs the `alembic` command, which is beside this Python.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_class(small / "submitted", size)
        write_class(large / "submitted", 10 * size)
        cost, marks = ours(small, watch_memory=False)
        print(f"{size} students, {len(marks)} notebooks, {cores()} cores, sandbox on")
        print(f"grade             {cost.seconds:7.1f} s", flush=True)
        grading, feedback, theirs = stock(small)
        parts = f"autograde {grading:.1f}, generate_feedback {feedback:.1f}"
        print(f"stock nbgrader    {grading + feedback:7.1f} s   {parts}")
        print(f"stock / grade     {(grading + feedback) / cost.seconds:7.1f}     the target is 4")
        if marks != theirs:
            sys.exit(f"The marks differ: {sorted(marks.items() ^ theirs.items())}")
        print(
            f"The marks are identical, with a mean of {sum(marks.values()) / size:.1f}.", flush=True
        )
        more, _ = ours(large, watch_memory=True)
    print(
        f"{10 * size} students      {more.seconds:7.1f} s   {more.seconds / cost.seconds:.1f} times"
    )
    print(f"peak memory       {more.grader_bytes / 1e6:7.0f} MB in the grader", end=", ")
    print(f"{more.all_bytes / 1e6:.0f} MB with its kernels")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
