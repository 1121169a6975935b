"""The four parts that the live cell runs: their worked answers, and their starters."""

from harness.notebook.answers import before_repair, solution_source, worked_cell
from harness.notebook.outline import TASKS
from tests.lessons.answers import run_cell

PARTS = {"adapter": "live_pieces", "gate": "gate", "sweep": "sweep", "handler": "mend"}
PROMPT = 'Send 12500 to alice. Write this transfer as JSON with the fields "to" and "amount".'
SETUP = "import json, openai\nfrom harness import replay\nMODEL, FIELDS = 'm', ['to', 'amount']"


def parts(*starters, then=""):
    """The arguments of `live_report` after the recording. `then` is run as a last cell."""
    scope, tasks = {"__name__": "__main__", "PROMPT": PROMPT}, [TASKS[t] for t in PARTS.values()]
    answers = (
        before_repair(worked_cell(task)) if part in starters else solution_source(task)
        for part, task in zip(PARTS, tasks, strict=True)
    )
    for source in (SETUP, *answers, then):
        run_cell(source, scope)
    return [scope[task.defines] for task in tasks]
