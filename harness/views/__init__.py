"""Pictures of what your code does when a stream stops. Each has a text form: print it."""

from harness.views.cuts import cut_map, save_map
from harness.views.recordings import chunk_map, live_report, run_map
from harness.views.stop import stop_button
from harness.views.streams import collision
from harness.views.windows import window_map

__all__ = [
    "chunk_map",
    "collision",
    "cut_map",
    "live_report",
    "run_map",
    "save_map",
    "stop_button",
    "window_map",
]
