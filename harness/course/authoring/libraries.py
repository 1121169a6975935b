"""Make sure that every task loads, and that what the course imports reaches the students."""

import ast
import re
import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions
from pathlib import Path

from harness.course.authoring.source import TASK_FOLDER, Course
from harness.course.authoring.versioning import KEPT
from harness.course.invocation import COMMAND
from harness.lessons.loading import fault_of, imported, library_name
from harness.notebook.ipynb import Document
from harness.notebook.names import parsed

PINS, WHEELS = Path("requirements.txt"), Path("harness/course/site/wheels.txt")
ASKS_FOR_A_TASK = re.compile(r"""\b(?:mine\(["']|with_our_parts\()(\w+)""")
COMPILE = "uv pip compile"
HOW_TO_ADD = """{place} imports {module}, which {problem}. Nothing was written. To add it:
  1. Put {library} in `dependencies`, in pyproject.toml.
  2. Pin it, with all that it needs. If you lack uv, `pip install uv` gets it.
       {command}
  3. Run `python workshop.py release`, which installs it. Commit both files.
Students and graders then get it when they next run workshop.py from your kit, and `gradescope`
packs it. The browser edition has a list of its own: see "Add a library" in docs/tasks.md."""


def check_the_tasks(root: Path, course: Course, worked: dict[Path, Document]) -> list[str]:
    """Raises a ValueError for a fault. Returns a remark on each library that the browser lacks."""
    providers, remarks = packages_distributions(), {}
    pinned, in_the_browser = (_listed_in(root / name) for name in (PINS, WHEELS))
    for place, module in _imports(root, worked):
        libraries = set(map(library_name, providers.get(module, ())))
        if not libraries & pinned:
            raise ValueError(_how_to_add(root, place, module, libraries))
        if not libraries & in_the_browser:
            remarks[module] = (
                f"The browser edition lacks {module}, so {place} cannot run there. If you host"
                f" one, add it to {WHEELS.as_posix()}, as docs/tasks.md says."
            )
    tasks = [task for each in course.notebooks for task in each.with_extras + each.dropped]
    known = {name for task in tasks for name in (task.id, task.defines)}
    for place, source in _cells(worked).items():
        for name in sorted(set(ASKS_FOR_A_TASK.findall(source)) - known):
            raise ValueError(
                f"{place} asks for {name}, and no version of the course has that task. Nothing was"
                f" written. Change the cell, or restore that version in {KEPT.as_posix()}/."
            )
    for task in tasks:
        if fault := fault_of(task.id, root / TASK_FOLDER):
            raise ValueError(
                f"{fault}. Nothing was written. Mend that in {TASK_FOLDER.as_posix()}/, and run"
                f" `{COMMAND} release` again."
            )
    return list(remarks.values())


def _imports(root: Path, worked: dict[Path, Document]) -> Iterator[tuple[str, str]]:
    """Each place, with each package that it imports from outside Python and the kit."""
    files = (*(root / TASK_FOLDER).glob("*.py"), *(root / "solutions").rglob("*.py"))
    sources = {
        path.relative_to(root).as_posix(): path.read_text("utf-8-sig", "replace") for path in files
    }
    beside = {path.stem for path in (root / "solutions").rglob("*") if path.suffix in (".py", "")}
    for place, source in sorted((sources | _cells(worked)).items()):
        modules = imported(parsed(source) or ast.Pass())  # `fault_of` reports a syntax error.
        for module in sorted(modules - {"harness", *sys.stdlib_module_names, *beside}):
            yield place, module


def _cells(worked: dict[Path, Document]) -> dict[str, str]:
    return {
        f"cell {number} of solutions/{name.as_posix()}": cell.code
        for name, notebook in worked.items()
        for number, cell in enumerate(notebook.cells, 1)
    }


def _listed_in(path: Path) -> set[str]:
    return set(
        map(library_name, re.findall(r"(?m)^\w[\w.-]*", path.read_text(encoding="utf-8-sig")))
    )


def _how_to_add(root: Path, place: str, module: str, libraries: set[str]) -> str:
    """A library's name on PyPI can differ from its module's, and only an installed one shows it."""
    command = re.search(f"{COMPILE} .*", (root / PINS).read_text(encoding="utf-8-sig"))
    return HOW_TO_ADD.format(
        place=place,
        module=module,
        problem="is installed here, but not for students" if libraries else "the kit lacks",
        library=f'"{min(libraries)}"' if libraries else "its name on PyPI",
        command=command[0] if command else f"{COMPILE} --universal pyproject.toml -o {PINS}",
    )
