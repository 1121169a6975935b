"""A check's report and a hint, as HTML in the notebook's own colours."""

from collections.abc import Sequence
from html import escape

from harness.lessons.checking.report import Report
from harness.lessons.misconceptions import Step
from harness.views.markup import prose
from harness.views.picture import NO_MATH

BOX = "border-left:4px solid {colour};padding:.3em .9em;margin:.2em 0;line-height:1.5"
SUMMARY = "cursor:pointer;font-weight:bold"
CODE = (
    "margin:.5em 0;padding:.5em .8em;white-space:pre-wrap;overflow-wrap:anywhere;"
    "color:inherit;background:rgba(128,128,128,0.16)"  # It suits any editor's theme, light or dark.
)


def report_html(report: Report, steps: Sequence[Step], progress: str) -> str:
    """`steps` are the help to fold away below the report, and `progress` is markup to follow."""
    parts = [f"<div><strong>{escape(report.headline)}</strong></div>"]
    if report.failure:
        parts.append(f"<div>{prose(report.failure.problem)}</div>")
        if evidence := "\n".join(report.failure.evidence):
            parts.append(_code(evidence))
    parts.append(_folded(steps) or f"<div>{prose(report.footer)}</div>")
    return _box([*parts, progress], "success" if report.passed else "warn")


def note_html(lines: list[str]) -> str:
    return _box(list(map(_paragraph, lines)), "info")


def _folded(steps: Sequence[Step]) -> str:
    """Each step holds the next, so they open in order. They need no kernel and no script."""
    inner = ""
    for number, (title, words, code) in reversed(list(enumerate(steps, 1))):
        label = f"{'Stuck? ' * (number == 1)}Help {number} of {len(steps)}: {title.lower()}"
        body = "".join(map(_paragraph, words)) + (_code(code) if code else "")
        summary = f'<summary style="{SUMMARY}">{escape(label)}</summary>'
        inner = f"<details>{summary}{body}{inner}</details>"
    return inner


def _paragraph(text: str) -> str:
    return f'<div style="margin:.3em 0">{prose(text)}</div>'


def _code(text: str) -> str:
    return f'<pre style="{CODE}">{escape(text)}</pre>'


def _box(parts: list[str], tone: str) -> str:
    style = BOX.format(colour=f"var(--jp-{tone}-color1,gray)")
    return f'<div class="{" ".join(NO_MATH)}" role="status" style="{style}">{"".join(parts)}</div>'
