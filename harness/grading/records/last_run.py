"""What the last run said, and a hash of all that it read and wrote.

If that hash is still true, another run would only write the same files again. So it can say the
same and stop, before it has started a kernel or loaded nbgrader.
"""

from contextlib import suppress
from pathlib import Path

from harness.grading.records.results_folder import FOLDERS, GRADEBOOK, LOCK, read_json, write_json
from harness.grading.terminal import Said
from harness.notebook.ipynb import stamp_of
from harness.system.text import digest

FILE = ".last-run.json"
VERSION = 1


def summary_if_current(out: Path, inputs: str) -> list[Said]:
    """What the last run said, if it had these inputs and the folder is as it left it."""
    with suppress(OSError, ValueError, KeyError):  # Then this run simply does all the work.
        last = read_json(out / FILE, dict, VERSION, if_damaged="")
        if last["hash"] == _hash(out, inputs, gradebook_hash(out)):
            return [Said(*each) for each in last["summary"]]
    return []


def remember(out: Path, inputs: str, gradebook: str, summary: list[Said]) -> None:
    write_json(out / FILE, {"hash": _hash(out, inputs, gradebook), "summary": summary}, VERSION)


def gradebook_hash(out: Path) -> str:
    """Of its bytes, since a new manual mark need not change its size, or its time to the second."""
    return digest((out / GRADEBOOK).read_bytes())


def _hash(out: Path, inputs: str, gradebook: str) -> str:
    paths = [*out.iterdir(), *(path for name in FOLDERS for path in (out / name).rglob("*"))]
    state = sorted(
        (str(path), stamp_of(path) if path.is_file() else "")
        for path in paths
        if path.name not in (FILE, LOCK, GRADEBOOK)
    )
    return digest(ascii((inputs, gradebook, state)))
