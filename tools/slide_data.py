"""What the slides' pictures show, found by running the worked notebooks' own cells."""

from contextlib import redirect_stdout
from io import StringIO
from typing import Any

from harness.lessons.props.transfers import TRANSFER, Transfers
from harness.notebook.answers import solution_source, solved_cells, starter_of
from harness.notebook.outline import GRADED, TASKS
from harness.testing import stop_report
from harness.testing.report import StopReport

FIELDS = ["to", "amount"]


def run_cells(number: int, *cell_ids: str) -> dict[str, Any]:
    """The names that notebook `number` has after its imports and these cells."""
    sources = solved_cells(GRADED[number - 1])
    names: dict[str, Any] = {}
    with redirect_stdout(StringIO()):
        for cell_id in ("setup", *cell_ids):
            # A task that has been dropped is no longer in the notebook.
            exec(solution_source(TASKS[cell_id]) if cell_id in TASKS else sources[cell_id], names)
    return names


def rows_saved(names: dict[str, Any], handler: str, text: str) -> list[tuple[Any, Any]]:
    """What a notebook's handler leaves in a new database, if only this text arrives."""
    db = Transfers()
    names[handler]([text], db)
    return db.rows()


def press_stop(arrived: str) -> tuple[tuple[str, Any], int]:
    """What notebook 4's `abort` returns after this much of the transfer, and the rows saved."""
    gate, db = run_cells(4, "commit_once")["OnceGate"](FIELDS), Transfers()
    gate.feed(arrived)
    if arrived == TRANSFER:  # The stream has ended, so the app has already asked for a verdict.
        db.insert(gate.finish()[1])
    return gate.abort(), len(db.rows())


def report_before_repair() -> StopReport:
    """The take-home test, run as notebook 5 runs it, on the handler that students are given."""
    names = run_cells(5)
    exec(starter_of(TASKS["mend"]).source, names)
    db, handler = Transfers(), names["with_our_parts"](names["handle_refund"])

    def consumer(client: Any) -> None:
        handler(client, db)

    return stop_report(consumer, names["REPLY"], observe=db.rows, in_process=True)
