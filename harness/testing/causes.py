"""Why a consumer failed, and what mends that. Advice never names a check that it already makes."""

from typing import NamedTuple

from harness.testing.session import MAX_ATTEMPTS


class Cause(NamedTuple):
    title: str
    advice: str  # It may hold {proof}, which is the dialect's, and {refuse}.


UNCHECKED = Cause(
    "It commits without checking how the reply ended.",
    "Commit only after {proof}. Otherwise {refuse}.",
)
LATE = Cause(
    "It writes before it knows how the reply ended.",
    "Its check comes too late: the row is already saved. Buffer the pieces, and write afterwards.",
)
FALLBACK = Cause(
    "It notices the stop, and commits something else.",
    "After a stop, {refuse}.{allow}",
)
RETRY = Cause(
    "A retry keeps something from the failed attempt.",
    "The next reply can differ. Start each attempt with no text, no tool calls and no offset.",
)
REPEATED = Cause(
    "It repeats an effect.",
    "Retry only the model call, and not the work around it. Or give the write an idempotency key.",
)
UNSTEADY = Cause(
    "Two uncut runs commit different values.",
    "If your result holds a time or an id that differs from run to run, leave that out. If not, "
    "look for a buffer that one call leaves behind for the next.",
)
TOO_LONG = Cause(
    "It ran out of time.",
    "Give each wait a timeout, and each loop a way out when the stream ends early.",
)
ENDLESS = Cause(f"It met the same fault {MAX_ATTEMPTS} times.", "Limit its retries.")
RUNAWAY = Cause("It kept on making requests.", "Limit its retries, and the steps of its loop.")
NO_REQUEST = Cause(
    "It made no request, although it made one in the uncut run.",
    "Turn off any cache, and start each run from the same state.",
)
FATAL = (TOO_LONG, ENDLESS, RUNAWAY, NO_REQUEST)  # Each later run would be as slow, or as useless.

# These stops get past code that reads the finish reason, so they have one cause each.
BY_KIND = {
    "split": Cause(
        "It depends on where the reads of the body fall.",
        "A read can end inside an event or a character, or hold several events. Keep the bytes "
        "that are left over, and decode only whole lines.",
    ),
    "cancel": Cause(
        "It commits when its task is cancelled.",
        "A closed browser tab does that. `except Exception` does not catch CancelledError, and "
        "`finally` still runs. Write only on the path that the whole reply takes.",
    ),
    "stall": Cause(
        "It commits what it had when it gave up waiting.",
        "A timeout means that the reply is unfinished. Throw the text away, and {refuse}.{allow}",
    ),
    "cap-hidden": Cause(
        "It accepts a tool call whose arguments are cut short.",
        "Some servers call a capped tool call finished. Parse the arguments with a strict parser, "
        "such as json.loads, and never repair them.",
    ),
    "refusal-stop": Cause(
        "It commits a refusal as if it were the answer.",
        "When the reply has a refusal, {refuse}.{allow}",
    ),
}
_BAD_LIST = Cause(
    "It refuses the endings that it knows to be bad, and accepts all others.",
    "List the good endings instead: accept only {proof}.",
)
_ERROR = Cause(
    "It commits after an error event.",
    "An error can arrive under HTTP 200, and an SDK may not raise. Throw the text away then, also "
    "in any `except` or `finally`.{allow}",
)
# For a consumer that refuses a token cap, and so does read how the reply ended.
IF_IT_CHECKS = {
    "cut": Cause(
        "It takes a stream that just ends for a finished one.",
        'It refuses a token cap, but a dropped stream says nothing. Start from "unfinished", and '
        "let only {proof} change that.",
    ),
    "reset": Cause(
        "It commits when the connection breaks.",
        "The exception skips its check. Commit nothing in `except` or `finally`.{allow}",
    ),
    "error": _ERROR,
    "failed": _ERROR,
    "filter": _BAD_LIST,
    "refusal": _BAD_LIST,
    "unknown": _BAD_LIST,
}
