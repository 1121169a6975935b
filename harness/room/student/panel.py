"""What a student sees of the room: the fields to join it, and the bar with the Help button."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from IPython.display import display

from harness.lessons import progress
from harness.lessons.checking.report import Report
from harness.lessons.predictions import QUESTIONS, earlier_choice
from harness.room.records import HELP, JOINED, SENT, task_key, vote_key
from harness.room.student import in_browser
from harness.room.student.attendance import OFFER, Attendance
from harness.views.picture import Picture, frame, heading, html, tag, view_of, widgets

LINK_ENV = "HALF_SENTENCE_ROOM"
PATIENCE = 3.0  # seconds for which joining and leaving wait to say how it went
NO_FIELDS = 'No fields? Run `join("LINK", "YOUR NAME")`. To leave, run `leave()`.'
BAR = "The room's Help button is here while this notebook runs."
# An HTTPS page may not call a room on plain HTTP, and the browser does not say that this is why.
IN_A_BROWSER = " If this page's address begins with https, the link must too."
Output = dict[str, Any]


def current() -> "Panel":
    return _panel(None if sys.platform == "emscripten" else progress.working_folder())


@cache
def _panel(working_folder: Path | None) -> "Panel":
    if not working_folder:
        return Panel(in_browser.attendance())
    from harness.room.student.installed import FileStorage, ThreadSender

    return Panel(Attendance(FileStorage(working_folder / progress.JOURNALS / "room"), ThreadSender))


class Panel:
    """Its widgets are made once, because making them takes longer than a check does."""

    def __init__(self, attendance: Attendance) -> None:
        self.attendance = attendance
        self._redraw: Callable[[str], None] = lambda _: None  # until there is a bar
        attendance.on_change = self.redraw

    def join(self, link: str, name: str) -> None:
        earlier = {task_key(task): "passed" for task in progress.passed_so_far()}
        for each, question in QUESTIONS.items():
            if (chosen := earlier_choice(each)) is not None:
                earlier[vote_key(each)] = question.letters[chosen]
        self._do(partial(self.attendance.join, link, name, earlier))

    def leave(self) -> None:
        self._do(self.attendance.leave)

    def resume(self) -> None:
        """Send what an earlier kernel could not, hear if the class has ended, and make the bar."""
        if self.attendance.membership:
            self.attendance.poll_at = 0.0
            self.attendance.sender.wake()
            with suppress(ImportError):  # With no ipywidgets there is no bar, but results are sent.
                _ = self._bar

    def checked(self, report: Report) -> Output | None:
        """If the student is in a room, note the check and return the bar to show below it."""
        if not self.attendance.name:
            return None
        self.attendance.checked(report)
        return self._bar

    def show_form(self) -> None:
        self.resume()
        self.redraw()
        still = tag("p", "Here you can join the room of a class, or leave it.")
        text = f"{self.status()}\n{SENT}\n{NO_FIELDS}"
        form = Picture(text, still, lambda: self._form, by_hand=text, reused=True)
        display(form)  # type: ignore[no-untyped-call]

    def _do(self, action: Callable[[], None]) -> None:
        action()
        self.redraw()
        self.attendance.sender.wait(PATIENCE)

    def status(self) -> str:
        attendance = self.attendance
        membership, problem = attendance.membership, attendance.problem
        if not membership:
            return f"{problem} You are not in a room, and nothing is sent.".strip()
        if not membership.name:
            return "You have left. The room will delete your name and results when it hears so."
        if attendance.call == "asked" and attendance.has_arrived(HELP):
            return "The helpers have been told. Carry on while you wait."
        if attendance.call == "asked":
            return f"{problem} Please raise your hand." if problem else "Asking for help…"
        if problem and attendance.has_arrived(JOINED):
            return f"{problem} Carry on: it will catch up."
        if problem:
            browser = IN_A_BROWSER * (sys.platform == "emscripten" and membership.link[4] != "s")
            return f"{problem} If the link is right, carry on: it will catch up.{browser}"
        if attendance.call == "helped":
            return "A helper has taken your call. Press Help if you need one again."
        verb = "You are in the room" if attendance.has_arrived(JOINED) else "Joining"
        return f"{verb} as {membership.name}."

    def redraw(self, mistake: str = "") -> None:
        self._redraw(mistake or self.status())

    @cached_property
    def _form(self) -> Any:
        attendance, ui = self.attendance, widgets()
        membership = attendance.membership
        offered = os.environ.get(LINK_ENV) or attendance.storage.get(OFFER) or ""
        link = ui.Text(offered or (membership.link if membership else ""), description="Join link")
        name = ui.Text(attendance.name, description="Your name")
        join = self._button("Join", lambda: self.join(link.value, name.value))
        fields = ui.HBox([link, name, join], _dom_classes=["hs-fields"])
        title = heading("Join the room", "only if your instructor shows a join link")
        return frame(html(title + tag("p", SENT)), fields, self._row)

    @cached_property
    def _bar(self) -> Output:
        box = frame(self._row).add_class("hs-slim")
        return {**view_of(box), "text/plain": BAR}

    @cached_property
    def _row(self) -> Any:
        def ask(asking: bool) -> None:
            self._do(partial(self.attendance.ask, asking=asking))

        status = html(live=True)
        ask_for_help = self._button("Help", partial(ask, True))
        withdraw = self._button("Never mind", partial(ask, False))
        leave = self._button("Leave", self.leave)

        def redraw(text: str) -> None:
            joined = bool(self.attendance.name)
            status.value = tag("p", text)
            _show(ask_for_help, joined)
            _show(withdraw, self.attendance.call == "asked")
            _show(leave, joined)

        self._redraw = redraw
        self.redraw()
        return widgets().HBox([ask_for_help, withdraw, status, leave], _dom_classes=["hs-room"])

    def _button(self, label: str, action: Callable[[], None]) -> Any:
        def on_click(_: object) -> None:
            try:
                action()
            except (ValueError, OSError) as error:
                self.redraw(str(error))

        button = widgets().Button(description=label)
        button.on_click(on_click)
        return button


def _show(widget: Any, shown: bool) -> None:
    widget.layout.display = "" if shown else "none"  # In a browser, a None never reaches the page.
