"""Read slides/deck.md, and make the deck and the run sheet: each one file that opens offline.

A slide's name is its title. A step has the slide that it names, and those after it that no step
names. So adding, moving or dropping a slide renumbers nothing.
"""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import unescape
from pathlib import Path
from urllib.parse import urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonConsoleLexer, PythonLexer

from harness.course.authoring.source import COURSE, Course, heading
from harness.lessons.predictions import QUESTIONS
from harness.system.text import counted

SOURCE = Path("slides/deck.md")
COMMENT = re.compile(r"(?s)<!--(.*?)-->")
STYLE = re.compile(r"<!-- class: ([\w -]+) -->")
MARKER = re.compile(r"<!-- /?release\b.*?-->")
TASK_ROW = re.compile(r"(?m)^\| *`(\w+)` *\|.*\n?")  # of a table
PREDICT = "Predict: "

PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("pages")),
    autoescape=True,
    undefined=StrictUndefined,
    keep_trailing_newline=True,
)
LEXERS = {"python": PythonLexer(), "python-repl": PythonConsoleLexer()}
PICTURE_TYPES = {".svg": "svg+xml", ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif"}
LINK = re.compile(r"""(?s)<a\s[^>]*?href=["'](?P<address>[^"']*)[^>]*>(?P<words>.*?)</a>""")
SHOWN_RAW = (".md", ".ipynb")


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
    dropped, steps = course.dropped, [step.first_slide for _, _, step in course.steps()]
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


def _coloured(source: str, language: str, _: str) -> str:
    lexer = LEXERS.get(language)
    return str(highlight(source, lexer, HtmlFormatter(nowrap=True))) if lexer else ""


# Only a slide's own body may hold HTML. A title from course.toml stays text.
_TEXT = MarkdownIt(options_update={"html": False}).enable("table")
_BODY = MarkdownIt(options_update={"highlight": _coloured}).enable("table")


def deck(course: Course, slides: dict[str, list[Slide]], folder: Path) -> str:
    points = {task.id: task.points for each in course.notebooks for task in each.with_extras}
    shown = []
    for slide, header, style in _in_order(course, slides):
        footer = ""
        if slide.name in points:
            worth = counted(points[slide.name], "point") if points[slide.name] else "No points"
            footer = f'{worth} · `check("{slide.name}")` · `hint("{slide.name}")`'
        shown.append(
            {
                "id": re.sub(r"\W+", "-", slide.name.lower()).strip("-"),
                "name": slide.name.replace("`", ""),
                "style": " ".join(filter(None, (slide.style, style, "task" * bool(footer)))),
                "header": header,
                "body": _with_links(_with_pictures(_BODY.render(slide.body), folder)),
                "footer": Markup(_TEXT.renderInline(footer)),
                "notes": _with_links(_TEXT.render(slide.notes)),
            }
        )
    theme = Markup((folder / "theme.css").read_text(encoding="utf-8-sig"))
    return PAGES.get_template("deck.html").render(slides=shown, theme=theme)


def _in_order(course: Course, slides: dict[str, list[Slide]]) -> Iterator[tuple[Slide, str, str]]:
    """Each slide, with its header and any style that its place gives it."""
    for _, notebook, step in course.steps():
        header = f"{heading(notebook)} · minutes {course.span(notebook)}"
        yield from ((slide, header, "") for slide in slides[step.first_slide])
    header = f"Optional · not part of the {course.minutes} minutes"
    for part in course.plan.parts:
        for name in (part.slide, *part.tasks):
            yield from ((slide, header, "deeper") for slide in slides.get(name, ()))


def _with_pictures(html: str, folder: Path) -> str:
    """Put each picture inside the page. An SVG's own title is its description."""

    def inside(image: re.Match[str]) -> str:
        path = folder / _BODY.normalizeLinkText(unescape(image[1]))
        if path.suffix.lower() not in PICTURE_TYPES or not path.is_file():
            kinds = ", ".join(PICTURE_TYPES)
            raise ValueError(f"A slide shows {image[1]}, which is no file in slides/ of {kinds}.")
        data, alt = path.read_bytes(), image[2]
        if title := re.search(rb"<title>(.*?)</title>", data):
            alt = escape(unescape(title[1].decode("utf-8", "replace")))
        kind, encoded = PICTURE_TYPES[path.suffix.lower()], b64encode(data).decode("ascii")
        return f'<img src="data:image/{kind};base64,{encoded}" alt="{alt}"'

    return re.sub(r'<img src="([^"]+)" alt="([^"]*)"', inside, html)


def _with_links(html: str) -> Markup:
    """A link opens beside the page. One to a file that a browser would show raw is only text."""

    def link(old: re.Match[str]) -> str:
        address = urlsplit(unescape(old["address"]))
        if not (address.scheme or address.path):  # It leads to another slide.
            return old[0]
        if not address.scheme and address.path.lower().endswith(SHOWN_RAW):
            return old["words"]
        return f'<a target="_blank"{old[0].removeprefix("<a")}'

    return Markup(LINK.sub(link, html))


def run_sheet(guide: str) -> str:
    """The guide's section of that name, for one page of paper."""
    section = guide.partition("\n## Run sheet\n")[2].partition("\n## ")[0]
    body = _TEXT.render("## Run sheet\n" + re.sub(r"(?s)<!--.*?-->", "", section))
    return PAGES.get_template("run-sheet.html").render(body=_with_links(body))
