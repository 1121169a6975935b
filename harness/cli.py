"""The `half-sentence` command: parses arguments, and calls the package that does the work.

Each command imports its package when it runs, so none waits for another's libraries.
A package reports bad input as a ValueError or an OSError whose message is for the user.
The light install has every package but not every library, hence `@needs_whole_kit`.
"""

import io
import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ParamSpec

import typer
from typer import Argument, Exit, Option

from harness.course.authoring.conflicts import refuse_conflicts
from harness.course.invocation import COMMAND
from harness.endpoint.client.calls import KEY_ENV
from harness.system.files import is_full
from harness.wire.dialects import DIALECTS

app = typer.Typer(
    help="The Half-Sentence Workshop: make streamed model output safe to stop.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They print local variables, and one may hold a key.
)

# workshop.py names the work/ beside it, for a user who is in another folder.
WORK = Path(os.environ.pop("HALF_SENTENCE_WORK", "work"))
Folder = Annotated[Path, Argument(metavar="[DIR]", help="The working folder.")]
KeyEnv = Annotated[str, Option(help="The environment variable that holds the key, if any.")]
Arguments = ParamSpec("Arguments")

LIGHT = "half-sentence-harness"
KIT_LIBRARIES = ("jupyterlab", "jupyterlite_pyodide_kernel", "ipywidgets", "nbgrader", "openai")
# Never a bare name: the project is not on PyPI, so that could fetch someone else's package.
INSTALL_THE_KIT = f"""\
Install the whole kit in a new virtual environment, from a clone or from its git URL:
    pip install /path/to/clone
    pip install git+REPOSITORY_URL
Do not install it beside {LIGHT}: they share their files, so removing one breaks both."""


def needs_whole_kit(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """In the light install, refuse before the command writes a file or blames something else."""

    @wraps(command)
    def checked(*args: Arguments.args, **options: Arguments.kwargs) -> None:
        if not all(map(find_spec, KIT_LIBRARIES)) and _is_installed(LIGHT):
            raise ValueError(
                f"This command needs the whole kit, with Jupyter, and you have {LIGHT}, "
                f"the light install.\n{INSTALL_THE_KIT}"
            )
        command(*args, **options)

    return checked


def _is_installed(distribution: str) -> bool:
    from importlib.metadata import distributions

    return any(True for _ in distributions(name=distribution))


@app.command(rich_help_panel="Students")
@needs_whole_kit
def start(
    folder: Folder = WORK,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="The port to listen on.")] = None,
) -> None:
    """Copy missing notebooks into DIR, never overwriting, and open JupyterLab there."""
    from harness.course.lab import start
    from harness.course.update import reminder

    if line := reminder(folder):
        print(line)
    raise Exit(start(folder, browser=not no_browser, port=port))


@app.command(rich_help_panel="Students")
@needs_whole_kit
def doctor(
    folder: Folder = WORK,
    base_url: Annotated[str | None, Option(help="Also try this endpoint.")] = None,
    model: Annotated[str | None, Option(help="The model to ask the endpoint for.")] = None,
    dialect: Annotated[
        str | None, Option(help=f"One of {', '.join(DIALECTS)}. Default: find out.")
    ] = None,
    key_env: KeyEnv = KEY_ENV,
) -> None:
    """Check that this machine is ready, and say how to mend what is not."""
    from harness.course.doctor import doctor

    raise Exit(doctor(folder, base_url=base_url, model=model, key_env=key_env, dialect=dialect))


@app.command(rich_help_panel="Students")
def fresh(
    notebook: Annotated[str, Argument(help="Its number or its name, such as 2.")],
    folder: Folder = WORK,
) -> None:
    """Get a fresh copy of one notebook. Your old one is kept."""
    from harness.course.workspace import fresh

    raise Exit(fresh(notebook, folder))


@app.command(rich_help_panel="Students")
def update(folder: Folder = WORK) -> None:
    """Bring your notebooks up to this version of the course. Your work is kept."""
    from harness.course.update import update

    raise Exit(update(folder))


@app.command(rich_help_panel="Students")
@needs_whole_kit
def check(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Notebooks or folders. Default: work, or else here."),
    ] = None,
) -> None:
    """Score your saved notebooks. Exits with 1 unless every task passes."""
    from harness.grading.check import check

    raise Exit(check(paths or [_working_folder()]))


@app.command("hand-in", rich_help_panel="Students")
@needs_whole_kit
def hand_in(
    student: Annotated[str, Option(metavar="ID", help="Your student id.")],
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Default: work, or else here.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where to put the zip.")] = Path(),
) -> None:
    """Pack your saved notebooks into one zip to upload, and print its score."""
    from harness.course.hand_in import hand_in

    raise Exit(hand_in(student, folder or _working_folder(), out=out))


@app.command(rich_help_panel="Instructors")
@needs_whole_kit
def room(
    host: Annotated[
        str, Option(help="The address to listen on; 0.0.0.0 opens it to your network.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=0, max=65535, help="Default: this room's last port, or 8643.")
    ] = None,
    file: Annotated[Path, Option(help="Where the room is kept.")] = Path("room.db"),
    site: Annotated[
        Path | None, Option(metavar="DIR", help="Also serve this browser edition.")
    ] = None,
    url: Annotated[str | None, Option(help="Its public address, behind a proxy.")] = None,
    simulate: Annotated[
        bool, Option("--simulate", help="Show a made-up class, and keep nothing.")
    ] = False,
) -> None:
    """Run the live board: who is stuck, on what, and when to move on."""
    from harness.room.board.command import room

    raise Exit(room(host, port, file, url=url, site=site, simulate=simulate))


@app.command(rich_help_panel="Instructors")
@needs_whole_kit
def grade(
    submissions: Annotated[Path, Argument(help="A folder of students' work, or an LMS's zip.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go; safe to run again.")],
    jobs: Annotated[
        int | None, Option(min=1, help="Notebooks to run at once. Default: one for each core.")
    ] = None,
    cell_seconds: Annotated[
        float | None, Option(min=1, help="Raise each cell's time limit on a slow machine.")
    ] = None,
    roster: Annotated[
        Path | None, Option(metavar="FILE", help="Your LMS's grade sheet, to fill in.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="Which of that sheet's columns gets the marks.")
    ] = None,
    reviewed: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Clear a student's flags; `all` clears everyone's. Repeatable."),
    ] = None,
    no_sandbox: Annotated[
        bool, Option("--no-sandbox", help="Run students' code even where there is no sandbox.")
    ] = False,
) -> None:
    """Grade a class: grades.csv, feedback pages, a class report and an nbgrader gradebook."""
    from harness.grading.command import grade

    raise Exit(
        grade(
            submissions,
            out,
            jobs=jobs,
            cell_seconds=cell_seconds,
            roster=roster,
            column=column,
            reviewed=reviewed or (),
            no_sandbox=no_sandbox,
        )
    )


@app.command(rich_help_panel="Instructors")
@needs_whole_kit
def gradescope(
    out: Annotated[Path, Option(metavar="FILE", help="The zip to write.")] = Path("autograder.zip"),
) -> None:
    """Build a Gradescope autograder for this course."""
    from harness.course.gradescope.build import build_autograder

    raise Exit(build_autograder(out))


@app.command(rich_help_panel="Instructors")
@needs_whole_kit
def release(
    check: Annotated[bool, Option("--check", help="Write nothing; exit 1 on drift.")] = False,
) -> None:
    """Write the notebooks, the slides and the manual's tables, from course.toml and solutions/."""
    refuse_conflicts()  # First, since a conflict in the kit's own files would stop the import.
    from harness.course.authoring.release import release

    raise Exit(release(check=check))


@app.command("new-task", rich_help_panel="Instructors")
@needs_whole_kit
def new_task(
    task: Annotated[str, Argument(metavar="ID", help="The task's id, such as adds_up.")],
    notebook: Annotated[int, Option(min=1, help="The number of the notebook that it goes in.")],
    points: Annotated[int, Option(min=0, help="What it is worth.")] = 5,
    minutes: Annotated[int, Option(min=1, help="Its time in the run sheet.")] = 3,
) -> None:
    """Add a small task that works, for you to rewrite, and release it."""
    refuse_conflicts()
    from harness.course.authoring.scaffold import new_task

    raise Exit(new_task(task, notebook, points=points, minutes=minutes))


@app.command(rich_help_panel="Instructors")
@needs_whole_kit
def site(
    out: Annotated[Path, Option(metavar="DIR", help="Where the site goes.")] = Path("site"),
) -> None:
    """Build the browser-only edition, for any static host."""
    from harness.course.site.build import build_site

    raise Exit(build_site(out))


@app.command(rich_help_panel="Real streams")
def record(
    base_url: Annotated[str, Option(help="The endpoint, as its own SDK takes it.")],
    model: Annotated[str, Option(help="The model's name.")],
    prompt: Annotated[str, Option(help="What to ask.")],
    out: Annotated[Path, Option(metavar="FILE", help="The recording to write.")],
    dialect: Annotated[str, Option(help=f"One of {', '.join(DIALECTS)}.")] = "openai-chat",
    max_tokens: Annotated[int | None, Option(min=1, help="Cap the reply.")] = None,
    extra: Annotated[
        str | None, Option(metavar="JSON", help="More fields for the request's body.")
    ] = None,
    timeout: Annotated[float, Option(help="Seconds that the whole call may take.")] = 120.0,
    key_env: KeyEnv = KEY_ENV,
) -> None:
    """Make one real call, and save its bytes before anything parses them."""
    from harness.endpoint.commands import record

    options = {"dialect": dialect, "max_tokens": max_tokens, "timeout": timeout}
    raise Exit(record(base_url, model, prompt, out, extra, key_env, COMMAND, **options))


@app.command(rich_help_panel="Real streams")
def inspect(
    file: Annotated[Path, Argument(help="A recording, or a raw response body.")],
    other: Annotated[
        Path | None, Argument(help="A second run, to tell a cap from a hard ceiling.")
    ] = None,
    dialect: Annotated[str | None, Option(help="Default: tell from the first event.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Explain a capture: how it ended, why, and what to do next."""
    from harness.endpoint.commands import inspect

    raise Exit(inspect(file, other, dialect=dialect, as_json=as_json))


@app.command(rich_help_panel="Real streams")
def serve(
    payload: Annotated[
        str | None,
        Option(help="The reply's text. Default: JSON that fits the request's schema, or PAYLOAD."),
    ] = None,
    recording: Annotated[Path | None, Option(help="Serve this capture instead.")] = None,
    tool: Annotated[str | None, Option(help="Send the payload as this tool's arguments.")] = None,
    fault: Annotated[
        list[str] | None,
        Option(help="A fault to serve; give several to serve them in turn. See the banner."),
    ] = None,
    delay: Annotated[float, Option(min=0, help="Seconds between events.")] = 0.0,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8642,
) -> None:
    """Run the practice endpoint, which speaks every dialect and fails on request."""
    from harness.endpoint.commands import serve

    raise Exit(serve(payload, recording, fault or [], host, tool=tool, delay=delay, port=port))


@app.command(rich_help_panel="Real streams", context_settings={"allow_interspersed_args": False})
def sweep(
    command: Annotated[
        list[str], Argument(metavar="-- COMMAND...", help="The program, and its arguments.")
    ],
    watch: Annotated[
        list[Path] | None, Option(help="Judge this file, folder or SQLite database. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Do not judge these files. Repeatable.")
    ] = None,
    reach: Annotated[
        list[str] | None, Option(metavar="HOST", help="Let it reach this outside host. Repeatable.")
    ] = None,
    payload: Annotated[
        str | None, Option(metavar="TEXT", help="The reply's text, in place of a written one.")
    ] = None,
    recording: Annotated[Path | None, Option(help="Serve this capture instead.")] = None,
    tool: Annotated[str | None, Option(help="Send the payload as this tool's arguments.")] = None,
    jobs: Annotated[int, Option(min=1, max=64, help="Runs to make at once.")] = 1,
    junit_xml: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    stall: Annotated[
        float | None, Option(metavar="SECONDS", help="Also go silent for this long.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="A longer run fails. The default is 60.")
    ] = None,
    only: Annotated[
        str | None, Option(metavar="STOP", help="Try one stop, as a failure prints it.")
    ] = None,
) -> None:
    """Run any program once for each way that a reply can stop, and judge what it commits."""
    watch, ignore, reach = watch or [], ignore or [], reach or []
    given = dict(locals())
    from harness.testing import command as program

    raise Exit(program.sweep(**given, program=COMMAND))


def _working_folder() -> Path:
    """What `check` and `hand-in` take by default. Notebooks here come before a work/ elsewhere."""
    from harness.notebook.folder import NOTEBOOK

    if WORK.resolve() == Path.cwd():  # A working folder's launcher names it.
        return Path()
    choices = [Path("work")] if any(Path().glob(NOTEBOOK)) else [WORK, Path("work")]
    return next(filter(Path.is_dir, choices), Path())


def main() -> None:
    # Jupyter imports jsonschema, which would spend two seconds on a grammar that we never use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe would get the system's code page, which on Windows has no ✓.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name=COMMAND)
    except (ValueError, OSError) as error:
        remedy = ". Make room on that disk, and run the same command again." * is_full(error)
        print(f"Error: {error}{remedy}", file=sys.stderr)
        sys.exit(2)
    except ModuleNotFoundError as error:
        library = (error.name or "harness").partition(".")[0]
        if library in ("harness", *sys.stdlib_module_names):  # No install would mend that.
            raise
        print(f"Error: This command needs {library}, which is not installed.", file=sys.stderr)
        print(INSTALL_THE_KIT, file=sys.stderr)
        sys.exit(2)
