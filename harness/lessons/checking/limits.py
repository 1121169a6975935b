"""Three limits that stop a student's runaway code: on lines, on memory, and on endless iterators.

There are no threads or signals here, because checks and pictures also run on Windows and in a
browser. A trace function counts the lines, and asks about memory before each one.
"""

import dis
import gc
import itertools
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from time import perf_counter, process_time
from types import FrameType
from typing import Any

from harness.lessons.cases import Endless

Tracer = Callable[[FrameType, str, Any], Any]

# `while True: pass` is one instruction that jumps to itself. Python 3.11 reports no line for that.
JUMP_TO_ITSELF = bytes([dis.opmap["JUMP_BACKWARD"], 1]) if sys.version_info < (3, 12) else None

MAX_MEGABYTES = 32
PAUSE = 0.005  # seconds of work before each spell of measuring
SPELL, SPELL_AFTER_A_SLOW_LINE = 200, 5_000  # lines
HARMLESS_BYTES = 200  # for each line. A spell goes on while the lines take more than this.
# A line that makes many calls is waiting for a library, such as openai. Little of that time counts.
MANY_CALLS, LIBRARY_SHARE = 20, 0.02
TOO_MUCH_MEMORY = f"It took more than {MAX_MEGABYTES} MB of memory, so it was stopped."

MAX_ITEMS = 100_000  # of an endless iterator
_covered: list[int] = []  # the id of each namespace whose iterators now get an end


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


class MemoryLimit:
    """Allows one call to hold MAX_MEGABYTES, and to be busy for this many `seconds`.

    Code such as `text += text` takes much of both in few lines. Measuring memory makes Python
    several times slower, but taking much memory takes time. So the measuring starts only once a
    call has been busy for a while, and pauses if little is being taken.
    """

    def __init__(self, seconds: float) -> None:
        self.out_of_memory = False
        self._seconds = seconds
        self._started_tracing = False
        self._held: int | None = None  # the bytes in use when this spell began
        self._start_again()

    def _start_again(self) -> None:
        self.close()
        self._now, self._processor = perf_counter(), process_time()
        self._busy, self._next_spell = 0.0, PAUSE
        self._modules = len(sys.modules)

    def is_passed(self, calls: int) -> bool:
        """Ask before each line. `calls` is how many calls the line before it made."""
        before, self._now = self._now, perf_counter()
        took = (self._now - before) * (LIBRARY_SHARE if calls > MANY_CALLS else 1)
        self._busy += took
        if self._busy < self._next_spell:
            return False
        if len(sys.modules) != self._modules:  # An import may be slow and large, but only once.
            self._start_again()
            return False
        self.out_of_memory |= self._bytes_taken(slow=took > PAUSE) > MAX_MEGABYTES * 2**20
        # On a crowded machine the clock runs on while we wait for a turn, so ask the processor too.
        out_of_time = self._busy > self._seconds and self._processor_time() > self._seconds
        return self.out_of_memory or out_of_time

    def close(self) -> None:
        if self._started_tracing:
            tracemalloc.stop()
        self._started_tracing, self._held = False, None

    def _bytes_taken(self, *, slow: bool) -> int:
        """Since this spell began. It begins one if there is none, and ends one that is over."""
        if self._held is None:
            self._started_tracing = not tracemalloc.is_tracing()
            tracemalloc.start()
            self._held, self._lines_left = tracemalloc.get_traced_memory()[0], SPELL
        self._lines_left = SPELL_AFTER_A_SLOW_LINE if slow else self._lines_left - 1
        taken = tracemalloc.get_traced_memory()[0] - self._held
        if self._lines_left + taken // HARMLESS_BYTES < 0:
            self.close()
            self._next_spell = self._busy + PAUSE
        return taken

    def _processor_time(self) -> float:
        return process_time() - self._processor


class IteratorLimit:
    """Gives an end to the endless iterators of `itertools`, until it is closed.

    `list(itertools.count())` is one call into C. It runs no line that could be counted, and not
    even Ctrl-C stops it. So they are replaced in the module, and in each namespace that is covered.
    """

    def __init__(self) -> None:
        self._first = len(_covered)
        self._replaced: list[tuple[dict[str, Any], str, Any]] = []
        self._replace_in(vars(itertools))

    def cover(self, notebook: dict[str, Any]) -> None:
        if id(notebook) not in _covered:
            _covered.append(id(notebook))
            self._replace_in(notebook)

    def close(self) -> None:
        del _covered[self._first :]
        for namespace, name, original in self._replaced:
            namespace[name] = original

    def _replace_in(self, namespace: dict[str, Any]) -> None:
        for name, value in list(namespace.items()):
            if type(value) is type and value in LIMITED:
                self._replaced.append((namespace, name, value))
                namespace[name] = LIMITED[value]


def _limited(kind: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    def make(*args: Any, **options: Any) -> Iterator[Any]:
        items = kind(*args, **options)
        if id(sys._getframe(1).f_globals) not in _covered:
            return items
        return itertools.chain(itertools.islice(items, MAX_ITEMS), _no_more(items))

    return make


def _no_more(items: Iterator[Any]) -> Iterator[Any]:
    for _ in items:
        raise Endless
    yield from ()


LIMITED = {kind: _limited(kind) for kind in (itertools.count, itertools.cycle, itertools.repeat)}
