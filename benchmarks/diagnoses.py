"""How often is a named diagnosis false? `python benchmarks/diagnoses.py --help`

It checks a sample of mutants of the right answers. Whether a diagnosis is true of a mutant is not
for the checker to say, so a reader labels each pair, in diagnoses.json. A pair is known by its code
and its words: reword a diagnosis, and its pairs are unread again.
"""

import argparse
import ast
import difflib
import hashlib
import json
import sys
import tomllib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from mutants import mutants

ROOT = Path(__file__).resolve().parent.parent
LABELS = Path(__file__).with_suffix(".json")
FIRST_VERSION = "from harness import SyntaxGate"  # Its notebooks had this, and its answers use it.
COLUMNS = ("mutants", "fail", "named", "false", "unread")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def cells_of(kit: Path, task: str) -> dict[str, str]:
    """The cells of the worked notebook that has this task."""
    for path in sorted((kit / "solutions").rglob("*.ipynb")):
        cells = {c["id"]: "".join(c["source"]) for c in json.loads(path.read_bytes())["cells"]}
        if task in cells:
            return cells
    raise SystemExit(f"{kit} has no notebook with the task {task}.")


def sample(kit: Path, task: str, number: int, size: int) -> list[tuple[str, str]]:
    """Pairs of a right answer and a mutant of it. No mutant is in two samples of one size."""
    catalogue = tomllib.loads((kit / f"tests/lessons/catalogue/{task}.toml").read_text("utf-8"))
    right = [cells_of(kit, task)[task], *(each["cell"] for each in catalogue["right"].values())]
    origins = {mutant: source for source in right for mutant in mutants(source)}
    left = list(origins)
    for seed in range(1, number + 1):
        left.sort(key=partial(digest, seed))
        chosen, left = left[:size], left[size:]
    return [(ast.unparse(ast.parse(origins[mutant])), mutant) for mutant in chosen]


def show(title: str, source: str, mutant: str) -> None:
    lines = difflib.unified_diff(source.splitlines(), mutant.splitlines(), n=99, lineterm="")
    print(title, *list(lines)[3:], "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=3, help="which sample: 1, 2, 3…")
    parser.add_argument("--size", type=int, default=40, help="mutants for each task")
    parser.add_argument("--task", default="*", help="only this task")
    parser.add_argument("--answers", type=Path, default=ROOT, help="the checkout to mutate")
    parser.add_argument("--checker", type=Path, default=ROOT, help="the checkout to measure")
    parser.add_argument("--show", choices=("unread", "false", "passing"), help="print these")
    options = parser.parse_args()
    sys.path.insert(0, str(options.checker))
    from harness.lessons.checking.checker import run_checks

    labels = json.loads(LABELS.read_bytes())
    rows: dict[str, Counter[str]] = {}
    for path in sorted((options.answers / "tests/lessons/catalogue").glob(f"{options.task}.toml")):
        task, count = path.stem, rows.setdefault(path.stem, Counter())
        setup = cells_of(options.answers, task)["setup"]
        for source, mutant in sample(options.answers, task, options.sample, options.size):
            notebook: dict[str, Any] = {"__name__": "__main__"}
            exec(f"{FIRST_VERSION}\n{setup}\n{mutant}", notebook)
            report = run_checks(task, notebook)
            kinds = ["mutants", "passing" if report.passed else "fail"]
            title = task
            if report.failure and report.misconception:
                pair = digest(mutant, report.failure.problem)
                label = next((name for name in ("true", "false") if pair in labels[name]), "unread")
                kinds += ["named", label]
                title = f"{pair} {report.misconception}\n{report.text}"
            count.update(kinds)
            if options.show in kinds:
                show(title, source, mutant)
    rows["all"] = sum(rows.values(), Counter())
    print(f"{'task':<14}", *(f"{column:>8}" for column in COLUMNS))
    for task, count in rows.items():
        print(f"{task:<14}", *(f"{count[column]:>8}" for column in COLUMNS))


if __name__ == "__main__":
    main()
