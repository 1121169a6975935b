import json
from collections.abc import Iterator
from random import Random

from harness.lessons.cases import Case, Lesson
from harness.lessons.tasks.hunts import COMMITTED, PROPS, SAFE, take_home


def _tested(payment: dict[str, int], stop: str, *, returns: bool = False) -> str:
    conversation = f"Conversation(ToolCall('pay', {json.dumps(payment)!r}), 'Paid.')"
    return take_home("run_agent", conversation, stop, returns=returns)


def pays(rng: Random) -> Iterator[Case]:
    """the payment that the model asks for is made."""
    payment = {"amount": rng.randrange(100, 9999)}
    yield Case(_tested(payment, "cut@0") + "report.problem or rows[:1]", [payment])


def pays_only_for_a_finished_call(rng: Random) -> Iterator[Case]:
    """nothing is paid for a tool call that did not finish."""
    for stop in ("cut@13", "cap-closed@13", "cut@13,ok", "error@15", "filter@15", "unknown@15"):
        yield Case(_tested({"amount": 125}, stop) + "report.headline", SAFE)


def pays_once(rng: Random) -> Iterator[Case]:
    """if the second model call fails, the payment is not repeated."""
    payment = {"amount": rng.randrange(100, 9999)}
    tells = {"pays_twice": lambda got: f"{payment}, {payment}" in got}
    for stop in ("2:cut@2,ok", "2:reset@2", "2:cap@2"):
        yield Case(_tested(payment, stop) + "report.headline", SAFE, tells)


def still_tries_again(rng: Random) -> Iterator[Case]:
    """if either model call fails once, the agent tries again, pays, and returns the message."""
    payment = {"amount": rng.randrange(100, 9999)}
    for stop in ("cut@13,ok", "2:cut@2,ok"):
        yield Case(_tested(payment, stop, returns=True) + COMMITTED, f"'Paid.', {[payment]}")


LESSON = Lesson((pays, pays_only_for_a_finished_call, pays_once, still_tries_again), props=PROPS)
