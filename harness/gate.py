"""Keep the buffer apart from the commit, and commit only on proof that the text is finished.

One StreamGate serves one attempt. Misusing it raises; a bad stream gets a verdict.

    state     feed       finish                abort
    open      buffers    -> ok or partial      -> aborted
    ok        raises     raises                the ok verdict: Stop came too late
    partial   raises     the same verdict      -> aborted
    aborted   drops      the same verdict      the same verdict
"""

import json
from collections.abc import Callable, Iterable
from inspect import iscoroutine, iscoroutinefunction
from threading import Lock
from types import EllipsisType
from typing import Any

from harness.document import Refusal, before_terminator, key_list, parse, require_keys
from harness.verdict import Ending, Verdict

MAX_BYTES = 16 * 1024 * 1024


def _proven_document(
    buffer: "_Buffer", ending: Ending | None, required: list[str], terminator: str | None
) -> Any:
    """The gate's decision: return the document if it is provably whole, or raise a Refusal.

    `ending` is what the provider said, or None if the caller does not know.
    """
    if buffer.overflowed:
        raise Refusal("too_large", f"More than {buffer.max_bytes} bytes were fed.")
    terminator_decides = ending is Ending.unknown and terminator is not None
    if ending not in (None, Ending.complete) and not terminator_decides:
        raise Refusal(str(ending), f"The stream's ending was '{ending}', not 'complete'.")
    text = buffer.text()
    doc = parse(text if terminator is None else before_terminator(text, terminator))
    require_keys(doc, required)
    # 125 may be the start of 12500: a number has no closing character.
    if type(doc) in (int, float) and terminator is None and ending is None:
        raise Refusal("bare_number", "A bare number needs a terminator or a complete ending.")
    return doc


class StreamGate:
    """Buffer one stream, and say ok only for a document that is provably whole."""

    def __init__(
        self,
        required: Iterable[str],
        *,
        terminator: str | None = None,
        rules: Iterable[Callable[[Any], object]] = (),
        max_bytes: int = MAX_BYTES,
    ) -> None:
        self._required, self._terminator, self._rules = key_list(required), terminator, tuple(rules)
        _check_options(terminator, self._rules, max_bytes)
        self._buffer = _Buffer(max_bytes)
        self._verdict: Verdict | None = None
        self._lock = Lock()  # Stop often arrives on another thread.

    def feed(self, piece: str | bytes) -> None:
        """Buffer a piece: text, or UTF-8 bytes split anywhere."""
        with self._lock:
            if self._verdict is None:
                self._buffer.add(piece)
            elif self._verdict.ok:
                raise RuntimeError("feed after commit")
            elif self._verdict.status == "partial":
                raise RuntimeError("feed after a partial verdict: take a new gate for each attempt")

    def finish(self, ending: Ending | str | EllipsisType | None = ...) -> Verdict:
        """Decide. Pass how the provider said the stream ended, if you know; None means `cut`."""
        if ending is ...:  # No ending was passed, so only the text can prove anything.
            said = None
        elif ending is None:  # An SDK's finish reason stays None when the stream is dropped.
            said = Ending.cut
        else:
            said = Ending(ending)
        verdict = self._judge(said) if self._verdict is None else None
        with self._lock:  # Rules run outside the lock, so an abort meanwhile still wins.
            if self._verdict is None:
                assert verdict is not None
                return self._close(verdict)
            if self._verdict.ok:
                raise RuntimeError("finish after commit")
            return self._verdict

    def abort(self) -> Verdict:
        """Drop the buffer. After a commit this changes nothing, and returns the ok verdict."""
        with self._lock:
            if self._verdict is not None and self._verdict.ok:
                return self._verdict
            return self._close(Verdict("aborted", 0, why="The attempt was stopped."))

    def _judge(self, ending: Ending | None) -> Verdict:
        try:
            doc = _proven_document(self._buffer, ending, self._required, self._terminator)
            for rule in self._rules:
                _require_rule(rule, doc)
        except Refusal as refusal:
            return Verdict("partial", self._buffer.fed, *refusal.args)
        return Verdict("ok", doc, why="The document is whole.")

    def _close(self, verdict: Verdict) -> Verdict:
        self._verdict, self._buffer.data = verdict, bytearray()
        return verdict


class _Buffer:
    """The pieces so far, as UTF-8. Past `max_bytes` it only counts them."""

    def __init__(self, max_bytes: int) -> None:
        self.data, self.fed, self.max_bytes = bytearray(), 0, max_bytes
        self.is_text = self.overflowed = False

    def add(self, piece: str | bytes) -> None:
        if not isinstance(piece, str | bytes | bytearray):
            raise TypeError(f"feed takes str or bytes, not {type(piece).__name__}")
        if not piece:
            return
        if self.fed and self.is_text != isinstance(piece, str):
            raise TypeError("feed one gate either str or bytes, not both")
        self.is_text = isinstance(piece, str)
        self.fed += len(piece)
        room = 0 if self.overflowed else self.max_bytes - len(self.data)
        if isinstance(piece, str) and len(piece) <= room:  # No need to copy what cannot fit.
            piece = piece.encode("utf-8", "surrogatepass")
        if isinstance(piece, str) or len(piece) > room:
            self.overflowed, self.data = True, bytearray()
        else:
            self.data += piece

    def text(self) -> str:
        try:
            return self.data.decode("utf-8", "surrogatepass" if self.is_text else "strict")
        except UnicodeDecodeError as error:
            raise Refusal("not_utf8", f"The bytes are not whole UTF-8 ({error}).") from None


def _check_options(terminator: object, rules: tuple[object, ...], max_bytes: int) -> None:
    if not isinstance(terminator, str | None):
        raise TypeError(f"terminator must be a str, not {type(terminator).__name__}")
    if terminator is not None and terminator.strip().splitlines() != [terminator]:
        raise ValueError("terminator must be one line of text, with no space around it")
    if not all(map(callable, rules)):
        raise TypeError("each rule must be a function from the document to a bool")
    if any(map(iscoroutinefunction, rules)):
        raise TypeError("a rule cannot be async: the gate would never run it")
    if max_bytes < 1:
        raise ValueError(f"max_bytes must be at least 1, not {max_bytes}")


def _require_rule(rule: Callable[[Any], object], doc: Any) -> None:
    name = getattr(rule, "__name__", type(rule).__name__)
    try:
        if iscoroutine(answer := rule(doc)):  # It would count as true, and never run.
            answer.close()
            raise TypeError("a rule cannot be async")
        holds = bool(answer)
    except Exception as error:
        raise Refusal("rule_raised", f"The rule {name} raised {error!r}.") from None
    if not holds:
        raise Refusal("rule_failed", f"The rule {name} does not hold.")


class SyntaxGate:
    """Notebook 2's gate, for notebook 3 to fool. It trusts any text that parses."""

    def __init__(self, required: Iterable[str]) -> None:
        self._required = key_list(required)
        self._pieces: list[Any] = []

    def feed(self, piece: str | bytes) -> None:
        self._pieces.append(piece)

    def finish(self) -> Verdict:
        buffer = self._pieces[0][:0].join(self._pieces) if self._pieces else ""
        try:
            doc = json.loads(buffer)
            require_keys(doc, self._required)
        except (ValueError, RecursionError):
            return Verdict("partial", len(buffer), "not_json", "The text does not parse.")
        except Refusal as refusal:
            return Verdict("partial", len(buffer), *refusal.args)
        return Verdict("ok", doc, why="The text parses.")
