"""What an instructor wrote of the course: course.toml, and each task's own .toml."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from harness.lessons.misconceptions import Misconception
from harness.notebook.outline import Notebook, Task

COURSE = Path("course.toml")
TASK_FOLDER = Path("harness/lessons/tasks")
EXTRAS = "extras"

Line = Annotated[str, Field(pattern=r"^[^\n]*$")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Count = Annotated[int, Field(ge=0, le=10_000, strict=True)]
Minutes = Annotated[int, Field(ge=1, le=1440, strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PlanStep(_Table):
    """A row of the run sheet."""

    minutes: Minutes
    task: Name = ""
    points: Count = 0
    saves: Count = 0  # the minutes that a late class gains by dropping this task
    slide: Line = ""
    do: Line = ""
    point: Line = ""
    keep: bool = False  # even when the class is late

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.task) == bool(self.slide):
            raise ValueError("a step names a `task` or a `slide`, and not both")
        if bool(self.task) != ("points" in self.model_fields_set) or (self.slide and self.saves):
            raise ValueError("a task needs `points`, and only a task has `points` or `saves`")
        return self

    @property
    def first_slide(self) -> str:
        """A task's slide has its id as the title."""
        return self.slide or self.task


class Block(_Table):
    notebook: Name
    title: Line
    question: Line
    steps: list[PlanStep]
    extras: list[Name] = []  # tasks with no points, at the notebook's end

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if not any(step.task for step in self.steps):
            raise ValueError("a block needs at least one task. Give this one `points = 0` instead")
        return self

    @property
    def minutes(self) -> int:
        return sum(step.minutes for step in self.steps)


class PlanPart(_Table):
    """A row of the half day. With no notebook, it is a break."""

    title: Line
    minutes: Minutes
    notebook: Name = ""
    question: Line = ""
    slide: Line = ""
    lines: Count = 0
    tasks: list[Name] = []


class Plan(_Table):
    format: Literal[1]
    start: str
    blocks: list[Block] = Field(alias="block", min_length=1)
    parts: list[PlanPart] = Field(alias="part", default=[])

    @model_validator(mode="after")
    def _starts_at_a_time(self) -> Self:
        if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", self.start):
            raise ValueError('`start` is a time on the 24-hour clock, such as "13:30"')
        return self


class Wording(BaseModel):
    """A task's own .toml. Each of its tables is a named mistake."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, Misconception]

    defines: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
    hints: list[str] = Field(min_length=3, max_length=3)
    summary: Line = ""
    point: Line = ""
    expect: str = ""
    when_late: Line = ""

    @model_validator(mode="after")
    def _expects_a_named_mistake(self) -> Self:
        if self.expect and not self.likeliest:
            raise ValueError(f"`expect` names {self.expect!r}, and there is no [{self.expect}]")
        return self

    @property
    def likeliest(self) -> Misconception | None:
        return self.__pydantic_extra__.get(self.expect)


@dataclass(frozen=True)
class Course:
    plan: Plan
    wording: dict[str, Wording]  # by task
    notebooks: tuple[Notebook, ...]  # the graded ones, and then the extras

    @property
    def graded(self) -> tuple[Notebook, ...]:
        return self.notebooks[: len(self.plan.blocks)]

    @property
    def minutes(self) -> int:
        return sum(notebook.minutes for notebook in self.graded)

    @property
    def points(self) -> int:
        return sum(notebook.points for notebook in self.graded)

    @property
    def dropped(self) -> set[str]:
        return {task.id for notebook in self.notebooks for task in notebook.dropped}

    def notebook(self, stem: str) -> Notebook:
        return next(each for each in self.notebooks if each.stem == stem)

    def question(self, notebook: Notebook) -> str:
        entries: list[Block | PlanPart] = [*self.plan.blocks, *self.plan.parts]
        return next(each.question for each in entries if each.notebook == notebook.stem)

    def span(self, notebook: Notebook) -> str:
        """Its minutes of the class, as they are printed."""
        times = pairwise(accumulate((each.minutes for each in self.graded), initial=0))
        return "{}–{}".format(*list(times)[self.graded.index(notebook)])

    def steps(self) -> Iterator[tuple[int, Notebook, PlanStep]]:
        """Each step, with the minute at which it starts."""
        minute = 0
        for block, notebook in zip(self.plan.blocks, self.graded, strict=True):
            for step in block.steps:
                yield minute, notebook, step
                minute += step.minutes

    def when_late(self) -> list[tuple[str, str, int]]:
        """Each task that a late class may drop, how, and the minutes that it saves."""
        return [
            (
                task,
                self.wording[task].when_late or f"Make `{task}` homework.",
                min(step.saves, step.minutes),
            )
            for _, _, step in self.steps()
            if (task := step.task) and step.saves
        ]

    def clock(self, minute: int) -> str:
        hours, minutes = map(int, self.plan.start.split(":"))
        return "{}:{:02}".format(*divmod((hours * 60 + minutes + minute) % 1440, 60))


def heading(notebook: Notebook) -> str:
    """Its title, after its number if it has one."""
    return notebook.title if notebook.folder else f"{number(notebook)}. {notebook.title}"


def number(notebook: Notebook) -> str:
    return notebook.stem.partition("_")[0].lstrip("0")


def read_course(root: Path) -> Course:
    plan = _read(Plan, root, COURSE)
    ids = [step.task for block in plan.blocks for step in block.steps if step.task]
    ids += [task for block in plan.blocks for task in block.extras]
    ids += [task for part in plan.parts for task in part.tasks]
    in_parts = [part.notebook for part in plan.parts if part.notebook]
    for names in (ids, in_parts):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{COURSE} lists {twice[0]} more than once.")
    for task in ids:
        for path in (TASK_FOLDER / f"{task}.toml", TASK_FOLDER / f"{task}.py"):
            if not (root / path).is_file():
                raise ValueError(
                    f"{COURSE} lists the task {task}, and there is no {path.as_posix()}. Check"
                    " the spelling. To add a task, take that line out and run `new-task`."
                )
    wording = {task: _read(Wording, root, TASK_FOLDER / f"{task}.toml") for task in ids}
    return Course(plan, wording, _notebooks(plan, wording))


def _notebooks(plan: Plan, wording: dict[str, Wording]) -> tuple[Notebook, ...]:
    parts = {part.notebook: part for part in plan.parts if part.notebook}

    def unmarked(ids: list[str]) -> tuple[Task, ...]:
        return tuple(Task(task, 0, wording[task].defines) for task in ids)

    def graded(block: Block) -> Notebook:
        tasks = (Task(s.task, s.points, wording[s.task].defines) for s in block.steps if s.task)
        part = parts.pop(block.notebook, None)
        deeper = unmarked(block.extras + (part.tasks if part else []))
        return Notebook(block.notebook, block.title, block.minutes, tuple(tasks), deeper=deeper)

    blocks = tuple(map(graded, plan.blocks))
    extras = (
        Notebook(p.notebook, p.title, p.minutes, unmarked(p.tasks), EXTRAS) for p in parts.values()
    )
    return (*blocks, *extras)


Model = TypeVar("Model", bound=BaseModel)


def _read(model: type[Model], root: Path, name: Path) -> Model:
    try:
        fields = tomllib.loads((root / name).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{name.as_posix()} is not TOML in UTF-8: {error}.") from None
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        faults = (f"  {_place(fields, each['loc'])}: {each['msg']}" for each in error.errors())
        said = "\n".join(faults).replace("Value error, ", "")
        raise ValueError(f"{name.as_posix()} cannot be used:\n{said}") from None


def _place(fields: Any, path: tuple[int | str, ...]) -> str:
    """Where a fault is, by the names in the file, such as `02_build_the_gate > gate > points`."""
    words: list[str] = []
    for key in path:
        fields = fields[key] if isinstance(key, int) else fields.get(key, {})
        if isinstance(key, str):
            words.append(key)
        else:
            table = fields if isinstance(fields, dict) else {}
            names = (table[each] for each in ("task", "notebook", "slide") if each in table)
            words[-1] = str(next(names, f"{words[-1]} {key + 1}"))
    return " > ".join(words) or "the file"
