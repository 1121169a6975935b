"""The options that a results folder remembers, so that leaving one out never changes a mark."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.grading.publish.lms import Roster, history, read_roster
from harness.grading.records import versioned
from harness.grading.records.results_folder import LMS
from harness.grading.uploads.aliases import Lookup, no_roster
from harness.system.files import write_whole

FILE = "settings.json"
EXPORT = ".roster"  # Our copy of the LMS's sheet, as it was given.
VERSION = 2  # Format 1 has no `no_sandbox`.


@dataclass(frozen=True)
class Settings:
    cell_seconds: float | None = None
    roster: str = ""  # The export's file name.
    column: str | None = None
    no_sandbox: bool = False  # The grader has agreed to run code where there is no sandbox.


@dataclass(frozen=True)
class Options:
    settings: Settings
    export: bytes = b""
    roster: Roster | None = None

    @property
    def lookup(self) -> Lookup:
        return self.roster.listed if self.roster else no_roster


def chosen(out: Path, seconds: float | None, roster: Path | None, column: str | None) -> Options:
    """What was given now, or else earlier. A column that was chosen unasked is remembered too."""
    settings = _load(out)
    if roster:
        settings = replace(settings, roster=roster.name)
    settings = replace(
        settings, cell_seconds=seconds or settings.cell_seconds, column=column or settings.column
    )
    if not settings.roster:
        if column:
            raise ValueError("--column names a column of the LMS's sheet, so give --roster too.")
        return Options(settings)
    if not (path := roster or out / EXPORT).is_file():
        raise FileNotFoundError(f"There is no file {path}. Give --roster the LMS's grade sheet.")
    export, past = path.read_bytes(), history.load(out / LMS, out / EXPORT)
    try:
        found = read_roster(export, settings.roster, settings.column, past)
    except ValueError as error:
        if column or not settings.column:
            raise
        raise ValueError(f"{error}\nThis folder remembers --column {settings.column}.") from None
    return Options(replace(settings, column=settings.column or found.column.title), export, found)


def _load(out: Path) -> Settings:
    if not (path := out / FILE).exists():
        return Settings()
    remedy = "Delete it, and give your options again."
    return versioned.load(path, Settings, VERSION, if_damaged=remedy)


def save(out: Path, options: Options) -> None:
    if options.roster:
        history.load(out / LMS, out / EXPORT).save(out / LMS)  # It may need the last export.
        write_whole(out / EXPORT, options.export)
    versioned.save(out / FILE, options.settings, VERSION)
