"""Read slides/deck.md, and give each slide to a step of the course.

A slide's name is its title. A step has the slide that it names, and those after it that no step
names. So adding, moving or dropping a slide renumbers nothing.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from harness.course.authoring.source import COURSE, Course
from harness.lessons.predictions import QUESTIONS

SOURCE = Path("slides/deck.md")
COMMENT = re.compile(r"(?s)<!--(.*?)-->")
STYLE = re.compile(r"<!-- class: ([\w -]+) -->")
MARKER = re.compile(r"<!-- /?release\b.*?-->")
TASK_ROW = re.compile(r"(?m)^\| *`(\w+)` *\|.*\n?")  # of a table
PREDICT = "Predict: "


@dataclass(frozen=True)
class Slide:
    name: str
    body: str  # Markdown, as are the notes
    notes: str = ""
    style: str = ""
    answer: str = ""  # the right letter, for a prediction
    is_plain: bool = False  # made for a task that has none in the source


def read_slides(source: str, course: Course) -> dict[str, list[Slide]]:
    """The slides of each step, by the name of its first. Also a dropped task's, not shown."""
    slides = [_slide(each) for each in re.split(r"(?m)^---+ *$", source) if each.strip()]
    names = Counter(slide.name for slide in slides)
    if twice := [name for name in names if names[name] > 1]:
        raise ValueError(f"Two slides in {SOURCE.as_posix()} have the title {twice[0]!r}.")
    named = [step.slide for _, _, step in course.steps()] + [p.slide for p in course.plan.parts]
    if lost := [name for name in named if name and name not in names]:
        raise ValueError(
            f"{COURSE} names the slide {lost[0]!r}, and no slide in {SOURCE.as_posix()} has that"
            " title."
        )
    dropped = {task.id for notebook in course.notebooks for task in notebook.dropped}
    steps = [step.first_slide for _, _, step in course.steps()]
    groups: dict[str, list[Slide]] = {}
    current = steps[0]
    for slide in slides:
        if slide.name in {*named, *course.wording, *dropped}:
            current = slide.name
        body = TASK_ROW.sub(lambda row: "" if row[1] in dropped else row[0], slide.body)
        groups.setdefault(current, []).append(replace(slide, body=body))
    for task in set(steps) - groups.keys():
        groups[task] = [_plain_slide(task, course)]
    return groups


def _slide(source: str) -> Slide:
    style = " ".join(STYLE.findall(source))
    source = MARKER.sub("", STYLE.sub("", source))
    body, notes = COMMENT.sub("", source).strip(), "\n".join(COMMENT.findall(source)).strip()
    if not (title := re.match(r"# (.*\S)", body)):
        raise ValueError(
            f"A slide in {SOURCE.as_posix()} has no `# title`. It begins {body[:40]!r}."
        )
    if not title[1].startswith(PREDICT):
        return Slide(title[1], body, notes, style)
    if not (question := QUESTIONS.get(title[1].removeprefix(PREDICT))):
        raise ValueError(f"The slide {title[1]!r} must name one of: {', '.join(QUESTIONS)}.")
    choices = "\n".join(f"1. {choice.text}" for choice in question.choices)
    answer = question.letters[[choice.right for choice in question.choices].index(True)]
    body = f"# Predict\n\n{question.text}\n\n{choices}\n{body[title.end() :]}"
    return Slide(title[1], body, f"Answer: {answer}. {notes}", "predict", answer)


def _plain_slide(task: str, course: Course) -> Slide:
    wording = course.wording[task]
    notes = f"Say: {wording.summary} {wording.point}"
    if mistake := wording.likeliest:
        notes += f"\n\nA likely mistake: {mistake.name}. Tell the room: {mistake.reteach}"
    body = f"# {task}\n\n## Your task\n\n{wording.summary}"
    return Slide(
        task, body + f"\n\n**{wording.point}**" * bool(wording.point), notes, is_plain=True
    )
