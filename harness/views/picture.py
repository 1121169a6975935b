"""What every view returns: a text form, a still picture and, for some, live controls."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from harness.views.markup import Html, tag

# MathJax would typeset whatever lies between two dollar signs of a payload.
CLASSES = ("hs-view", "tex2jax_ignore", "mathjax_ignore")


class Picture:
    """Shows itself as a cell's last expression. `str()` gives all that it shows, as text."""

    def __init__(self, text: str, still: Html, controls: Callable[[], Any] | None = None) -> None:
        self._text = text
        self._still = still
        self._controls = controls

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
            return {"text/plain": self._text, "text/html": self.html}
        try:
            return {**self.widget()._repr_mimebundle_(), "text/plain": self._text}
        except ImportError:
            return {"text/plain": self._text}


def widgets() -> Any:
    """ipywidgets, which is slow to import, and which the text forms do not need."""
    import ipywidgets  # type: ignore[import-untyped]

    return ipywidgets


def html(value: str = "", *, live: bool = False) -> Any:
    """A widget of markup. A screen reader announces the changes of a `live` one."""
    return widgets().HTML(value, _dom_classes=["hs-live"] if live else [])


def frame(*children: Any) -> Any:
    # A <script> that is set as a widget's value never runs, but a <style>'s onload does.
    script = f"({_asset('access.js')})(this.closest('.hs-view'))"
    head = html(tag("style", Html(_asset("views.css")), onload=script))
    head.layout.display = "none"
    return widgets().VBox([*children, head], _dom_classes=CLASSES)


def heading(title: str, subtitle: str) -> Html:
    return tag("p.heading", tag("strong", title), " ", tag("span.soft", subtitle))


@cache
def _asset(name: str) -> str:
    return files("harness.views").joinpath(name).read_text(encoding="utf-8")
