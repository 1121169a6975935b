"""The options that a results folder remembers, so that leaving one out never changes a mark."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from harness.grading.publish.lms.history import History
from harness.grading.publish.lms.roster import Roster, read_roster
from harness.grading.records.results_folder import read_json, write_json
from harness.system.files import write_whole

FILE = "settings.json"
EXPORT = ".roster"  # Our copy of the LMS's sheet, as it was given.
VERSION = 2


@dataclass(frozen=True)
class Settings:
    cell_seconds: float | None = None
    roster: str = ""  # The export's file name.
    column: str | None = None
    no_sandbox: bool = False  # The grader has agreed to run code where there is no sandbox.


def chosen(
    out: Path, seconds: float | None, export: Path | None, column: str | None
) -> tuple[Settings, Roster | None]:
    """What was given now, or else earlier. A column that was chosen unasked is remembered too."""
    settings = _load(out)
    settings = replace(
        settings,
        cell_seconds=seconds or settings.cell_seconds,
        roster=export.name if export else settings.roster,
        column=column or settings.column,
    )
    if not settings.roster:
        if column:
            raise ValueError("--column names a column of the LMS's sheet, so give --roster too.")
        return settings, None
    if not (path := export or out / EXPORT).is_file():
        raise FileNotFoundError(f"There is no file {path}. Give --roster the LMS's grade sheet.")
    history = History.load(out)
    try:
        roster = read_roster(path.read_bytes(), settings.roster, settings.column, history)
    except ValueError as error:
        if column or not settings.column:
            raise
        raise ValueError(f"{error}\nThis folder remembers --column {settings.column}.") from None
    return replace(settings, column=settings.column or roster.column.title), roster


def _load(out: Path) -> Settings:
    if not (path := out / FILE).exists():
        return Settings()
    remedy = "Delete it, and give your options again."
    return read_json(path, lambda fields: Settings(**fields), VERSION, if_damaged=remedy)


def remember(out: Path, settings: Settings, roster: Roster | None) -> None:
    if roster:
        roster.history.save(out)
        write_whole(out / EXPORT, roster.data)
    write_json(out / FILE, asdict(settings), VERSION)
