"""See what a run does to files, folders and SQLite databases, and leave them as they were found."""

from harness.testing.watch.changes import OPAQUE, Change
from harness.testing.watch.files import Unwatched
from harness.testing.watch.varying import Varying
from harness.testing.watch.watcher import ENDINGS, Watch

__all__ = ["ENDINGS", "OPAQUE", "Change", "Unwatched", "Varying", "Watch"]
