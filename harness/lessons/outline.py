"""The course on one page: its notebooks, their minutes, and each task's points."""

from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent  # the folder harness/
VERSION = "2"  # of the course: it fixes the tasks and their points


@dataclass(frozen=True)
class Task:
    id: str  # also the nbgrader id of its answer cell
    points: int
    defines: str  # the name that the answer cell must define

    @property
    def check_id(self) -> str:
        """The nbgrader id of the cell that checks this task."""
        return f"{self.id}_check"


@dataclass(frozen=True)
class Notebook:
    stem: str
    title: str
    minutes: int
    tasks: tuple[Task, ...]
    folder: str = ""
    deeper: tuple[Task, ...] = ()  # The tasks of its "Go deeper" part, which carry no marks.
    course: str = VERSION  # Grading also knows earlier versions: see grading/versions.py.

    @property
    def path(self) -> Path:
        """Where it lies under solutions/, notebooks/ and a working folder."""
        return Path(self.folder, f"{self.stem}.ipynb")

    @property
    def points(self) -> int:
        return sum(task.points for task in self.tasks)


GRADED = (
    Notebook("01_cut_the_stream", "Cut the stream", 10, (Task("replay", 10, "replay"),)),
    Notebook(
        "02_build_the_gate",
        "Build the gate",
        20,
        (Task("gate", 15, "StreamGate"), Task("save", 10, "save")),
    ),
    Notebook(
        "03_fool_the_gate",
        "Fool the gate",
        20,
        (
            Task("fool", 5, "fool"),
            Task("finish_reason", 10, "save_reply"),
            Task("terminator", 10, "TerminatorGate"),
        ),
        deeper=(Task("sweep", 0, "sweep"),),
    ),
    Notebook(
        "04_abort_and_commit_once",
        "Abort and commit once",
        20,
        (Task("commit_once", 15, "OnceGate"), Task("retry", 10, "retry")),
    ),
    Notebook(
        "05_go_live",
        "Go live",
        20,
        (Task("live_pieces", 5, "live_pieces"), Task("mend", 10, "handle_refund")),
    ),
)
EXTRAS = (
    Notebook(
        "bug_hunt",
        "Bug hunt",
        30,
        (
            Task("hunt_retry", 0, "save_summary"),
            Task("hunt_finally", 0, "save_answer"),
            Task("hunt_reasons", 0, "save_address"),
            Task("hunt_agent", 0, "run_agent"),
        ),
        "extras",
    ),
    Notebook(
        "truncated_but_valid",
        "Truncated but valid",
        30,
        (
            Task("proof", 0, "proven_rows"),
            Task("blame", 0, "count_retries"),
            Task("resume", 0, "resume_job"),
        ),
        "extras",
    ),
    Notebook(
        "moderation_tools_and_evals",
        "Moderation, tools and evals",
        45,
        (
            Task("window", 0, "screen_text"),
            Task("tool_call", 0, "call_tool"),
            Task("evals", 0, "score_replies"),
        ),
        "extras",
    ),
)
NOTEBOOKS = GRADED + EXTRAS
TASKS = {task.id: task for notebook in NOTEBOOKS for task in notebook.tasks + notebook.deeper}
CHECKED_TASK = {task.check_id: task.id for task in TASKS.values()}

LIVE_CELL = "live"  # The id and the tag of the one cell that may reach a network.


def notebook_of(task: Task) -> Notebook:
    return next(notebook for notebook in NOTEBOOKS if task in notebook.tasks + notebook.deeper)


def material(name: str) -> Path:
    """The folder `solutions` or `notebooks`: inside an installed wheel, or beside a checkout."""
    bundled = PACKAGE / "material" / name
    return bundled if bundled.is_dir() else PACKAGE.parent / name
