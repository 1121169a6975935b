"""Fills the templates in pages/. Each page holds its own styles and script."""

import base64
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.lessons.plan import ORDER
from harness.notebook.outline import GRADED
from harness.room.board import reading
from harness.room.board.file import RoomFile
from harness.room.records import SENT
from harness.system.text import counted
from harness.views.picture import prose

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
    tasks=ORDER,
    length=sum(notebook.minutes for notebook in GRADED),
    move_on=round(100 * reading.MOVE_ON),
    reading=reading,
)
TEMPLATES.filters.update(
    prose=lambda text: Markup(prose(text)),
    counted=counted,
    of=lambda part, whole: 100 * part / whole if whole else 0,
    date=lambda at: time.strftime("%H:%M on %A %d %B %Y", time.localtime(at)),
)


@dataclass
class Pages:
    file: RoomFile
    clock: Callable[[], float]
    join_link: str
    site: Path | None = None  # the browser edition
    simulated: bool = False
    drawn: dict[str, tuple[float, str]] = field(default_factory=dict)

    @property
    def trouble(self) -> str:
        """For the board and the terminal."""
        if self.file.failure:
            return f"{self.file.failure} It keeps trying. If it stops now, the latest work is lost."
        is_news = time.time() < self.file.gone_at + 300
        return "The room's file had gone, so the room has written it again." if is_news else ""

    def page(self, name: str) -> str:
        if name not in self.drawn or self.drawn[name][0] < time.monotonic() - FRESH:
            page, room, now = TEMPLATES.get_template(f"{name}.html"), self.file.room, self.clock()
            text = page.render(pages=self, room=room, now=now, is_over=room.lesson.is_over(now))
            self.drawn[name] = time.monotonic(), text
        return self.drawn[name][1]
