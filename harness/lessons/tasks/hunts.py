"""Cases for the Bug hunt, whose handlers all take a client and a list to save in."""

from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Check, Like
from harness.lessons.props.clients import scripted_client, scripting
from harness.testing import Conversation, stop_report
from harness.wire import ToolCall

PROPS = {each.__name__: each for each in (scripted_client, stop_report, Conversation, ToolCall)}
SAFE = Like("safe at this stop", lambda headline: headline.startswith("✓"))
COMMITTED = "report.outcomes[0].commit"  # after `take_home`: what the stopped run committed


def replies(rng: Random) -> Iterator[str]:
    yield "Pay 125"
    yield f"Room {rng.randrange(100, 9999)}"


def saves_when_finished(handler: str) -> Check:
    def saves_a_finished_reply(rng: Random) -> Iterator[Case]:
        """a finished reply is saved, once."""
        for text in replies(rng):
            client = scripting([text[:-1], text[-1]], "stop")
            yield Case(f"rows = []\n{handler}({client}, rows)\nrows", [text], {"never_saves": []})

    return saves_a_finished_reply


def stopped(handler: str, text: str, reason: str | None, quirk: str = "", **tells: Any) -> Case:
    """Raising is one way to refuse, so only the rows are compared."""
    client = scripting([text], reason, quirk)
    call = f"rows = []\ntry: {handler}({client}, rows)\nexcept Exception: pass\nrows"
    return Case(call, [], tells)


def take_home(handler: str, payload: str, stop: str, *, returns: bool = False) -> str:
    """Statements that run the take-home test at one stop. `payload` is Python source."""
    return (
        "rows = []\n"
        f"def consumer(client): {'return ' * returns}{handler}(client, rows)\n"
        f"report = stop_report(consumer, {payload}, observe=rows.copy, in_process=True,"
        f" only={stop!r})\n"
    )
