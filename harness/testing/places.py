"""Say where in the user's code something happened."""

import os
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from traceback import FrameSummary

_HARNESS = str(Path(__file__).parent)
_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
SHOWN = 4


def where(frames: Iterable[FrameSummary]) -> list[str]:
    """The consumer's last few calls, and the library call that it was in. Outermost first."""
    calls = list(frames)
    # What comes before the sweep's own first call of the consumer is the test that started it.
    start = max((n for n, call in enumerate(calls) if _calls_consumer(call)), default=-1)
    calls = [call for call in calls[start + 1 :] if not call.filename.startswith(_HARNESS)]
    own = [call for call in calls if is_users(call.filename)][-SHOWN:]
    if calls and not is_users(calls[-1].filename):
        own.append(calls[-1])
    return [f"{_place(call)}: {call.line}" if call.line else _place(call) for call in own]


def users_line(frames: Iterable[FrameSummary]) -> str:
    """The innermost line of the user's own code, if there is one."""
    own = [call for call in frames if is_users(call.filename)]
    return _place(own[-1]) if own else ""


def _calls_consumer(call: FrameSummary) -> bool:
    return call.filename in (str(Path(_HARNESS, name)) for name in ("runs.py", "deadline.py"))


def is_users(filename: str) -> bool:
    return not filename.startswith((_PACKAGE, *_LIBRARIES, "<frozen"))


def _place(call: FrameSummary) -> str:
    file = Path(call.filename)
    in_a_cell = file.stem.isdigit() or file.name.startswith("<ipython")
    return f"{'a cell' if in_a_cell else file.name}, line {call.lineno}, in {call.name}"
