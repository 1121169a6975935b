"""Stop a call that runs too many lines.

There are no threads or signals here, because checks and pictures also run on Windows and in a
browser. A trace function counts the lines instead.
"""

import dis
import gc
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

Tracer = Callable[[FrameType, str, Any], Any]

# `while True: pass` is one instruction that jumps to itself. Python 3.11 reports no line for that.
JUMP_TO_ITSELF = bytes([dis.opmap["JUMP_BACKWARD"], 1]) if sys.version_info < (3, 12) else None


class Endless(BaseException):
    """Not an Exception, so that a student's `except Exception` lets it through."""

    def __del__(self) -> None:
        """Runs when a bare `except:` drops it. Any call lets `_resume` turn tracing back on."""


class LineLimit:
    """Allows one call to run this many `lines`, in the frames for which `follows` is true.

    `cost` is given each trace event in those frames, and says how many lines it counts as.
    """

    def __init__(
        self,
        lines: int,
        follows: Callable[[FrameType], bool],
        cost: Callable[[FrameType, str, Any], int] = lambda frame, event, arg: 1,
    ) -> None:
        self._left, self._follows, self._cost = lines, follows, cost
        self._stops = 0
        self._is_over = False

    def run(self, action: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        """What the call returned, and what it raised: an Endless if it had to be stopped."""
        [(value, error)] = self._traced(action)
        if isinstance(error, KeyboardInterrupt):
            raise error
        if self._stops and not isinstance(error, Endless):
            return None, Endless()  # The student's `except:` caught the stop.
        return value, error

    def _traced(self, action: Callable[[], Any]) -> Iterator[tuple[Any, BaseException | None]]:
        # If Endless is raised just as an `except` block ends, Python keeps that block's exception
        # and shows it in every later traceback. This is a generator, since one forgets it on exit.
        trace, profile = sys.gettrace(), sys.getprofile()
        outcome: tuple[Any, BaseException | None]
        collecting = gc.isenabled()
        gc.disable()  # Or an earlier call's clean-up could run now, and count against this call.
        sys.settrace(self._on_call)
        try:
            outcome = action(), None
        except BaseException as error:
            outcome = None, error
        self._is_over = True
        if self._stops:
            sys.setprofile(profile)
        sys.settrace(trace)
        if collecting:
            gc.enable()
        yield outcome

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Tracer | None:
        if not self._follows(frame):
            return None
        if JUMP_TO_ITSELF and JUMP_TO_ITSELF in frame.f_code.co_code:
            frame.f_trace_opcodes = True
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> Tracer | None:
        if self._is_over:  # A paused generator keeps this function, and any later tracer calls it.
            return None
        if event == "opcode" and frame.f_code.co_code[frame.f_lasti :][:2] == JUMP_TO_ITSELF:
            event = "line"
        cost = self._cost(frame, event, arg)
        if event == "line":
            self._left -= 1 if self._stops else cost
            if self._left < 0:
                # Raising here turns tracing off, and a bare `except:` would carry on for ever.
                # So turn it on again, and stop a little later each time, to land outside the try.
                self._left = self._stops = self._stops + 1
                sys.setprofile(self._resume)
                raise Endless
        return self._on_event

    def _resume(self, frame: FrameType, event: str, arg: Any) -> None:
        for each in (frame, frame.f_back):
            if each is not None and self._follows(each):
                each.f_trace = self._on_event
                sys.settrace(self._on_call)
