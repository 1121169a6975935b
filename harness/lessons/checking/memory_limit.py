"""Notice a call that takes too much memory or time in few lines, as `text += text` does.

Measuring memory makes Python several times slower. But taking much memory takes time. So the
measuring starts only once a call has been busy for a while, and pauses if little is being taken.
"""

import sys
import tracemalloc
from time import perf_counter, process_time

MAX_MEGABYTES = 32
PAUSE = 0.005  # seconds of work before each spell of measuring
SPELL, SPELL_AFTER_A_SLOW_LINE = 200, 5_000  # lines
HARMLESS_BYTES = 200  # for each line. A spell goes on while the lines take more than this.
# A line that makes many calls is waiting for a library, such as openai. Little of that time counts.
MANY_CALLS, LIBRARY_SHARE = 20, 0.02

TOO_MUCH_MEMORY = f"It took more than {MAX_MEGABYTES} MB of memory, so it was stopped."


class MemoryLimit:
    """Allows one call to hold MAX_MEGABYTES, and to be busy for this many `seconds`."""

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
