"""Printing. Students' words reach the terminal as text, and never as control codes or markup."""

import re

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return CONTROL.sub("\ufffd", text)


def say(text: str = "", *, style: str | None = None) -> None:
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(plain(text), style=style)


def progress_bar(*, transient: bool = False) -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        transient=transient,
        disable=transient and not console.is_terminal,
        refresh_per_second=4,
    )
