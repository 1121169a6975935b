from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, raises, returned
from harness.lessons.props.clients import live_pieces, scripted_client, scripting
from harness.lessons.props.gates import StreamGate
from harness.lessons.props.transfers import text_of, transfer


def _call(rng: Random, reason: str | None, quirk: str = "") -> str:
    """The text is always a valid transfer, so only the ending can tell these apart."""
    return f"attempt({scripting([text_of(transfer(rng))], reason, quirk)}, StreamGate([]))"


def feeds_the_gate(rng: Random) -> Iterator[Case]:
    """a finished reply is fed to the gate that was passed in, and gives "complete"."""
    call = (
        "gate = StreamGate([])\nattempt(scripted_client(['[1', ']'], 'stop'), gate), gate.finish()"
    )
    tells: dict[str, Any] = {
        "never_fed": ("complete", ("partial", 0)),
        "wrong_word": lambda got: got[0] and got[1] == ("ok", [1]),
    }
    yield Case(call, ("complete", ("ok", [1])), tells)


def tells_a_cap_from_a_drop(rng: Random) -> Iterator[Case]:
    """a token cap gives "length". A dropped stream, or an error from the server, gives "cut"."""
    tells = {"calls_it_complete": "complete", "lets_it_out": raises(RuntimeError)}
    yield Case(_call(rng, "length"), "length", tells | {"mixes_them_up": "cut"})
    yield Case(_call(rng, None), "cut", tells | {"mixes_them_up": "length"})
    from_the_client = {"misses_error": lambda got: type(got.error).__name__ == "APIError"}
    yield Case(_call(rng, None, "error"), "cut", tells | from_the_client)


def raises_for_another_ending(rng: Random) -> Iterator[Case]:
    """any other finish reason raises RuntimeError."""
    for reason in ("content_filter", f"new_reason_{rng.randrange(100)}"):
        yield Case(_call(rng, reason), raises(RuntimeError), {"hides_a_reason": returned})


LESSON = Lesson(
    (feeds_the_gate, tells_a_cap_from_a_drop, raises_for_another_ending),
    props={"scripted_client": scripted_client, "StreamGate": StreamGate},
    supplies={"live_pieces": live_pieces},
)
