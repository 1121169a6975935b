"""Printing. Students' words reach the terminal as text, and never as control codes or markup."""

import sys
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from harness.system.text import escaped


class Said(NamedTuple):
    """A line for `say`."""

    text: str
    style: str | None = None


def say(text: str = "", *, style: str | None = None) -> None:
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(escaped(text, keep_layout=True), style=style)


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def agrees(warning: str, question: str) -> bool:
    say(warning, style="bold yellow")
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def progress_bar(*, transient: bool = False, hidden: bool = False) -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        transient=transient,
        disable=hidden or (transient and not console.is_terminal),
        refresh_per_second=4,
    )
