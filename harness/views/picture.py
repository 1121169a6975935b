"""What every view returns: a text form, a still picture and, for some, live controls.

The HTML is built with `tag`, which escapes everything except what `tag` itself made.

A notebook saves only a widget's id, and the widget itself ends with its kernel. So a picture
with controls is shown as two outputs: a still, which follows the widget and is saved, and then
the widget. The rules at the end of views.css show the widget while it works, and else the still.

Colab has ipywidgets 7, so use only what 7 and 8 both have. It also draws each cell's outputs in a
frame of their own, so every output brings its styles.
"""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from harness.lessons.props.clients import how_to_get
from harness.system.text import escaped

# MathJax would typeset whatever lies between two dollar signs of a payload.
NO_MATH = ("tex2jax_ignore", "mathjax_ignore")
CLASSES = ("hs-view", *NO_MATH)
WIDGET = "application/vnd.jupyter.widget-view+json"
NOT_LIVE = "This is a saved picture. To make it live, choose Run All."
SETTLE = 0.1  # Seconds. One click changes several widgets, and the still is sent once for all.
BLANKS = {" ": "␣", "\n": "↵", "\t": "⇥"}


class Html(str):
    """Markup that is already safe."""


def join(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else _text(part) for part in parts))


def tag(selector: str, *children: object, **attributes: object) -> Html:
    """`tag("p.note", "a < b", aria_label="x")` is a paragraph of the class `hs-note`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(f"hs-{word}" for word in classes)
    pairs = "".join(f' {key.replace("_", "-")}="{_text(v)}"' for key, v in attributes.items())
    return Html(f"<{name}{pairs}>{join(children)}</{name}>")


def _text(value: object) -> str:
    return escape(lines(str(value)))


def heading(title: str, subtitle: str) -> Html:
    return tag("p.heading", tag("strong", title), " ", tag("span.soft", subtitle))


def definitions(rows: Iterable[tuple[object, object]]) -> Html:
    """A list of terms, each with its value as code."""
    return tag("dl", *(join([tag("dt", k), tag("dd", tag("code", v))]) for k, v in rows))


def prose(text: str) -> Html:
    """Text in which `this` is code."""
    parts = re.split(r"`([^`]+)`", text)
    return join(tag("code", part) if index % 2 else part for index, part in enumerate(parts))


def visible(text: str | bytes, *, blanks: bool = False) -> str:
    """One line, with escapes for control characters and for bytes that are not whole UTF-8."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "backslashreplace")
    return escaped(text.translate(str.maketrans(BLANKS)) if blanks else text)


def lines(text: str) -> str:
    """Like `visible`, but line breaks stay."""
    return "\n".join(map(visible, text.split("\n")))


@dataclass(eq=False, repr=False)
class Picture:
    """Shows itself as a cell's last expression. `str()` gives all that it shows, as text.

    `by_hand` says how to do without the controls, where there is no ipywidgets. `reused` controls
    are made once and shown in many cells, so their still stays as it is.
    """

    _text: str
    _still: Html
    _controls: Callable[[], Any] | None = None
    by_hand: str = ""
    reused: bool = False

    @property
    def html(self) -> str:
        """A still that needs no kernel and no script, for a page or a slide."""
        style = tag("style", Html(_asset("views.css")))
        return f'<div class="{" ".join(CLASSES)}">{style}{self._still}</div>'

    def widget(self) -> Any:
        """A new ipywidgets box that shows the picture."""
        return self._controls() if self._controls else frame(html(self._still))

    def __repr__(self) -> str:
        return self._text

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        if self._controls is None:
            return self._saved(self._still)
        try:
            return {**view_of(self.widget()), "text/plain": self._text}
        except ImportError:
            remedy = f"The controls are missing. {how_to_get('ipywidgets')}"
            notes = (tag("p.soft", prose(note)) for note in (self.by_hand, remedy) if note)
            bundle = self._saved(join([self._still, *notes]))
            return bundle | {"text/plain": f"{self._text}\n{remedy}"}

    def _ipython_display_(self) -> None:
        """Show the two outputs. NotImplementedError makes IPython use the method above."""
        if self._controls is None:
            raise NotImplementedError
        try:
            box = self.widget()
        except ImportError:
            raise NotImplementedError from None
        from IPython.display import display

        show: Callable[..., Any] = display
        name = f"hs-still-{box.model_id}"
        # This rule is on the page only when the widget is, in any program that shows notebooks.
        if name not in box.children[-1].value:
            box.children[-1].value += tag("style", f".{name} {{ display: none }}")
        output = show(self._saved(self._still, name), raw=True, display_id=True)
        show(view_of(box), raw=True)
        if not self.reused:
            _after_changes(box, lambda: output.update(self._saved(_snapshot(box), name), raw=True))

    def _saved(self, still: Html, name: str = "") -> dict[str, Any]:
        """An output for the notebook's file. `name` is given if it stands in for a widget.

        JupyterLab removes <style> from a notebook that it does not trust, such as one from
        another machine. Then the text form shows. Where the styles stay, they swap the two.
        """
        parts = [
            tag("style", Html(_asset("views.css"))),
            tag("div.view", still, hidden="hidden"),
            tag("div.as-text", self._text, style="white-space:pre-wrap;font-family:monospace"),
            tag("p.not-live", tag("em", NOT_LIVE)) if name else "",
        ]
        classes = " ".join(["hs-saved", *NO_MATH, *(["hs-still", name] if name else [])])
        page = f'<div class="{classes}">{join(parts)}</div>'
        return {"text/plain": self._text, "text/html": page}


def widgets() -> Any:
    """ipywidgets, which is slow to import, and which the text forms do not need."""
    import ipywidgets  # type: ignore[import-untyped]

    return ipywidgets


def view_of(widget: Any) -> dict[str, Any]:
    """The output that shows a widget. ipywidgets 7 has no method that returns it."""
    return {WIDGET: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}}


def html(value: str = "", *, live: bool = False) -> Any:
    """A widget of markup. A screen reader announces the changes of a `live` one."""
    return widgets().HTML(value, _dom_classes=["hs-live"] if live else [])


def frame(*children: Any, model_id: str | None = None, scripts: Iterable[str] = ()) -> Any:
    # A <script> that is set as a widget's value never runs, but a <style>'s onload does.
    calls = (f"({_asset(name)})(this.closest('.hs-view'))" for name in ("access.js", *scripts))
    script = ";".join(calls)
    head = html(tag("style", Html(_asset("views.css")), onload=script))
    head.layout.display = "none"
    return widgets().VBox([*children, head], _dom_classes=CLASSES, model_id=model_id)


def _drawn(widget: Any) -> Iterator[Any]:
    """The visible widgets of markup inside this one, in order. Controls are left out."""
    if isinstance(widget, widgets().HTML) and widget.layout.display != "none":
        yield widget
    for child in getattr(widget, "children", ()):
        yield from _drawn(child)


def _snapshot(box: Any) -> Html:
    """What the box shows now, with the class by which its own styles name it."""
    return tag(f"div.{box.model_id}", *(Html(part.value) for part in _drawn(box)))


def _after_changes(box: Any, update: Callable[[], None]) -> None:
    waiting = False

    def send() -> None:
        nonlocal waiting
        waiting = False
        update()

    def changed(_: object) -> None:
        nonlocal waiting
        if not waiting:
            waiting = True
            try:
                asyncio.get_running_loop().call_later(SETTLE, send)
            except RuntimeError:  # There is no event loop to wait on.
                send()

    for part in _drawn(box):
        part.observe(changed, "value")


@cache
def _asset(name: str) -> str:
    return files("harness.views").joinpath(name).read_text(encoding="utf-8")
