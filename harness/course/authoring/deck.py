"""Make the deck and the printed run sheet. Each is one file, which opens with no network."""

import re
from base64 import b64encode
from collections.abc import Iterator
from html import unescape
from pathlib import Path
from urllib.parse import urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonConsoleLexer, PythonLexer

from harness.course.authoring.slides import Slide
from harness.course.authoring.source import Course, counted, heading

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


def _coloured(source: str, language: str, _: str) -> str:
    lexer = LEXERS.get(language)
    return str(highlight(source, lexer, HtmlFormatter(nowrap=True))) if lexer else ""


# Only a slide's own body may hold HTML. A title from course.toml stays text.
_TEXT = MarkdownIt(options_update={"html": False}).enable("table")
_BODY = MarkdownIt(options_update={"highlight": _coloured}).enable("table")


def deck(course: Course, slides: dict[str, list[Slide]], folder: Path) -> str:
    points = {
        task.id: task.points for each in course.notebooks for task in each.tasks + each.deeper
    }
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
