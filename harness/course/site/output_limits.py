"""An IPython extension for the browser's kernel, so that a loop's output cannot freeze the tab.

The page draws every message that the kernel sends, and a loop can send them far faster than that.
So what adds to a cell's output is limited, and what only changes it is slowed down. The cell
itself runs on, and its results are the same.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

BURST = 1200  # messages that may be sent at once
PER_SECOND = 30  # and the rate after that
LINE = 100  # characters: a longer line counts as several
NOTICE = (
    "\nThis cell has {} too much for a browser tab, so some of it is not shown.\n"
    "If the cell does not end, choose Kernel > Restart Kernel, and look for an endless loop. "
    "Your code is kept.\n"
)


class Pace:
    """Makes the sender wait, once it has used up its burst."""

    def __init__(self) -> None:
        self.done_at = 0.0  # When all that was sent would be done, at the steady rate.

    def wait(self, messages: float) -> None:
        self.done_at = max(self.done_at, time.monotonic()) + messages / PER_SECOND
        while time.monotonic() < self.done_at - BURST / PER_SECOND:
            pass  # In a browser, `sleep` may let other tasks run in the middle of a `print`.


@dataclass
class Allowance:
    """How much of one kind of output a cell may show, in lines or their like."""

    verb: str
    limit: int
    say: Callable[[str], object]
    used: int = 0

    def admits(self, lines: int) -> bool:
        """Count one message. The first that is over the limit gets the notice in its place."""
        before, self.used = self.used, self.used + lines
        if before <= self.limit < self.used:
            self.say(NOTICE.format(self.verb))
        return self.used <= self.limit


def lines_in(text: str) -> int:
    """At least 1. `print("x")` sends its newline separately, and so counts as 2."""
    return max(1, text.count("\n"), len(text) // LINE)


def lines_in_display(forms: dict[str, object]) -> int:
    """Plain text is by far the slowest form to draw, and is drawn only if it is the only one."""
    if forms.keys() == {"text/plain"}:
        return max(20, lines_in(str(forms["text/plain"])))
    return max(20, sum(len(str(form)) for form in forms.values()) // (25 * LINE))


def load_ipython_extension(shell: Any) -> None:
    kernel = import_module("pyodide_kernel")
    pace, say = Pace(), kernel.stderr_stream.write
    # Two allowances, so that a check's report is shown however much the answer printed.
    printed, displayed = Allowance("printed", 1000, say), Allowance("displayed", 2000, say)

    def new_cell(_: object) -> None:
        printed.used = displayed.used = 0
        pace.done_at = 0.0

    def admits_clearing(*_: object, **__: object) -> bool:
        for allowance in (printed, displayed):  # A loop may clear and refill a long output.
            pace.wait(min(allowance.used, allowance.limit) / 20)
            allowance.used = 0
        return True

    def admits_display(data: dict[str, object], *_: object, **options: object) -> bool:
        lines = lines_in_display(data)
        return bool(options.get("update") and lines <= displayed.limit) or displayed.admits(lines)

    def limit(owner: object, method: str, admits: Callable[..., bool]) -> None:
        send = getattr(owner, method)

        def limited(*args: object, **options: object) -> None:
            if admits(*args, **options):
                pace.wait(1)
                send(*args, **options)

        setattr(owner, method, limited)

    shell.events.register("pre_run_cell", new_cell)
    for stream in (kernel.stdout_stream, kernel.stderr_stream):
        limit(stream, "write", lambda text: printed.admits(lines_in(text)))
    limit(shell.display_pub, "publish", admits_display)
    limit(shell.displayhook, "write_format_data", admits_display)
    limit(shell.display_pub, "clear_output", admits_clearing)
    # A widget would be wrong for good if it missed a message.
    limit(kernel.comm.Comm, "publish_msg", lambda *_, **__: True)
