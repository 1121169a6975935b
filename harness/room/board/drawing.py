"""Fills the templates in pages/. Each page holds its own styles and script."""

import base64
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.lessons.outline import GRADED
from harness.lessons.plan import SLOTS
from harness.room.board import reading
from harness.room.board.state import MOVE_ON, Room
from harness.room.board.timings import timings
from harness.room.records import SENT
from harness.views.markup import count, prose

FOLDER = Path(__file__).with_name("pages")
FRESH = 0.15  # seconds for which a page is sent again, so that more viewers cost no more
SCRIPT = (FOLDER / "board.js").read_text(encoding="utf-8")
_HASH = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; script-src 'sha256-{_HASH}'; style-src 'unsafe-inline'; img-src data:;"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    script=Markup(SCRIPT),
    sent=SENT,
    graded=GRADED,
    slots=SLOTS,
    length=sum(notebook.minutes for notebook in GRADED),
    move_on=round(100 * MOVE_ON),
    stuck_after=reading.STUCK,
    quiet_after=reading.QUIET // 60,
)
TEMPLATES.filters.update(
    prose=lambda text: Markup(prose(text)),
    counted=count,
    of=lambda part, whole: 100 * part / whole if whole else 0,
)
READERS: dict[str, Callable[[Room, float], object]] = {
    "join": lambda room, now: None,
    "screen": reading.Reading,
    "helpers": reading.HelpersReading,
    "timings": lambda room, now: timings(room),
}


@dataclass
class Pages:
    room: Room
    clock: Callable[[], float]
    join_link: str
    has_site: bool = False
    simulated: bool = False
    _drawn: dict[str, tuple[float, str]] = field(default_factory=dict)

    def page(self, name: str) -> str:
        if name not in self._drawn or self._drawn[name][0] < time.monotonic() - FRESH:
            self._drawn[name] = time.monotonic(), self._draw(name)
        return self._drawn[name][1]

    def forget(self) -> None:
        self._drawn.clear()

    def _draw(self, name: str) -> str:
        return TEMPLATES.get_template(f"{name}.html").render(
            board=READERS[name](self.room, self.clock()),
            links=self.room.links,
            join_link=self.join_link,
            has_site=self.has_site,
            simulated=self.simulated,
        )
