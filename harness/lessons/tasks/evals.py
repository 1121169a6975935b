from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, Like, raises, returned
from harness.verdict import Ending
from harness.wire import Reply

IS_ONE = "lambda reply: int(reply.text) == 1"
SCORED = {"1": 0, "2": 1, "x": 1}  # The place in the result of a finished reply with this text.


def _listed(*replies: tuple[str, str]) -> str:
    return f"[{', '.join(f'Reply({text!r}, Ending.{ending}, [])' for text, ending in replies)}]"


def _case(*replies: tuple[str, str], **tells: Any) -> Case:
    places = [SCORED[text] if ending == "complete" else 2 for text, ending in replies]
    counts = tuple(map(places.count, range(3)))
    expected = Like(repr(counts), lambda got: tuple(got) == counts)
    return Case(f"score_replies({_listed(*replies)}, {IS_ONE})", expected, tells)


def scores_finished_replies(rng: Random) -> Iterator[Case]:
    """a finished reply passes if `passes` returns true, and fails if it does not, or raises."""
    yield _case(("1", "complete"))
    yield _case(("2", "complete"), ignores_the_result=(1, 0, 0))
    yield _case(
        ("x", "complete"), error_escapes=raises(ValueError), error_not_failed=lambda got: not got[1]
    )
    call = f"score_replies({_listed(('1', 'complete'))}, lambda reply: {{}}['to'])[1]"
    yield Case(call, 1, {"error_escapes": raises(KeyError)})
    for answer, count in ((None, 0), ("yes", 1)):
        call = f"score_replies({_listed(('1', 'complete'))}, lambda reply: {answer!r})[0]"
        yield Case(call, count, {"wants_a_bool": returned})
    yield _case()
    yield _case(*[(text, "complete") for text in "1212"])


def never_scores_an_unfinished_reply(rng: Random) -> Iterator[Case]:
    """a reply whose ending is not "complete" counts as unfinished, and `passes` never sees it."""
    for ending in Ending:
        if ending != Ending.complete:
            yield _case(
                ("1", ending),
                scores_unfinished=lambda got: got[0] or got[1],
                hides_unfinished=(0, 0, 0),
            )
    call = f"seen = []; score_replies({_listed(('1', 'cut'))}, seen.append); seen"
    yield Case(call, [], {"scores_unfinished": lambda got: len(got) > 0})
    mixed = [("1", "cut"), *((text, "complete") for text in SCORED)] * 2
    yield _case(*mixed)
    yield _case(*rng.sample(mixed, 6))


LESSON = Lesson(
    (scores_finished_replies, never_scores_an_unfinished_reply),
    props={"Reply": Reply, "Ending": Ending},
    off_limits=("harness.guards.evals.",),
)
