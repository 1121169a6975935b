"""What a gate answers, and how a provider says that a stream ended."""

from enum import StrEnum
from typing import Any, NoReturn, Self


class Ending(StrEnum):
    """How the provider said the stream ended. Only `complete` means finished."""

    complete = "complete"
    length = "length"  # a token cap stopped it
    filtered = "filtered"
    refused = "refused"
    paused = "paused"
    error = "error"
    cut = "cut"  # no terminal event arrived
    unknown = "unknown"  # a terminal event with no reason, or a reason we don't know

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise ValueError(
            f"{value!r} is not an ending: use one of {', '.join(cls)}. "
            "harness.wire.read_reply turns a provider's own finish reason into one."
        )


class Verdict(tuple[str, Any]):
    """The pair ("ok", doc), ("partial", amount_fed) or ("aborted", 0).

    A plain pair is always true, which would make `if gate.finish():` commit everything.
    A verdict is true only when ok. `cause` is a stable code, and `why` is prose.
    """

    cause: str
    why: str

    def __new__(cls, status: str, value: Any, cause: str = "", why: str = "") -> Self:
        verdict = super().__new__(cls, (status, value))
        verdict.cause = cause or status
        verdict.why = why
        return verdict

    def __getnewargs__(self) -> tuple[str, Any]:
        return self[0], self[1]

    def __bool__(self) -> bool:
        return self.ok

    @property
    def status(self) -> str:
        """The first of the pair: "ok", "partial" or "aborted"."""
        return self[0]

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def doc(self) -> Any:
        """The committed document. Raises ValueError unless the verdict is ok."""
        if not self.ok:
            raise ValueError(f"a verdict of {self.status!r} has no document. {self.why}".strip())
        return self[1]
