"""Name the mistake behind a failed case, if there is evidence for one. See evidence.py."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from harness.lessons.cases import Case, Raised, matches, raises, returned
from harness.lessons.checking.calls import Watch, as_action
from harness.lessons.checking.limits import Endless
from harness.lessons.checking.runner import Outcome
from harness.lessons.evidence import Suspect
from harness.notebook.outline import Task

Run = Callable[[Callable[[], Any]], Outcome]  # runs an action as a check runs a case


def diagnose(
    task: Task, case: Case, outcome: Outcome, names: Mapping[str, Any], run: Run
) -> str | None:
    got, answer = outcome.got, names[task.defines]
    if matches(raises(Endless), got) or matches(raises(RecursionError), got):
        return "any.endless"
    if outcome.slip and returned(got):
        return "any.hidden_error"
    if matches(raises(NameError), got) and not matches(raises(UnboundLocalError), got):
        return "any.unknown_name"
    for name, tell in case.tells.items():
        if matches(tell, got) and (
            not isinstance(tell, Suspect) or run(partial(tell.probe, answer)).value
        ):
            return name if name.startswith("any.") else f"{task.id}.{name}"
    if matches(_asks_a_plain_pair, got):
        return "any.plain_pair"
    if outcome.place:
        return None
    # What is left is an answer that the case's own line could not use.
    if matches(raises(AttributeError), got) and type(got.error.obj) is answer:
        return "any.missing_method"
    if got is not None and not matches(raises(TypeError), got):
        return None
    watch = Watch(answer)
    run(as_action(case.call, names, watch))
    return "any.prints" if watch.misfit == "any.no_return" and outcome.printed else watch.misfit


def _asks_a_plain_pair(got: Raised) -> bool:
    error = got.error
    if not isinstance(error, AttributeError) or type(error.obj) is not tuple:
        return False
    return error.obj[0] in ("ok", "partial", "aborted") and error.name not in ("finish", "feed")
