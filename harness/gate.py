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
from inspect import iscoroutinefunction
from threading import Lock
from types import EllipsisType
from typing import Any

from harness.document import Refusal, before_terminator, key_list, parse, require_keys
from harness.verdict import Ending, Verdict

MAX_BYTES = 16 * 1024 * 1024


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
        self._required = key_list(required)
        self._terminator = terminator
        self._rules = tuple(rules)
        self._max_bytes = max_bytes
        if not isinstance(terminator, str | None):
            raise TypeError(f"terminator must be a str, not {type(terminator).__name__}")
        if terminator is not None and terminator.strip().splitlines() != [terminator]:
            raise ValueError("terminator must be one line of text, with no space around it")
        if not all(map(callable, self._rules)):
            raise TypeError("each rule must be a function from the document to a bool")
        if any(map(iscoroutinefunction, self._rules)):
            raise TypeError("a rule cannot be async: the gate would never run it")
        if max_bytes < 1:
            raise ValueError(f"max_bytes must be at least 1, not {max_bytes}")
        self._buffer = bytearray()
        self._fed = 0
        self._is_text = False
        self._overflowed = False
        self._verdict: Verdict | None = None
        self._lock = Lock()  # Stop often arrives on another thread.

    def feed(self, piece: str | bytes) -> None:
        """Buffer a piece: text, or UTF-8 bytes split anywhere."""
        with self._lock:
            if self._verdict is None:
                self._keep(piece)
            elif self._verdict.ok:
                raise RuntimeError("feed after commit")
            elif self._verdict[0] == "partial":
                raise RuntimeError("feed after a partial verdict: take a new gate for each attempt")

    def finish(self, ending: Ending | str | EllipsisType | None = ...) -> Verdict:
        """Decide. Pass how the provider said the stream ended, if you know; None means `cut`."""
        said = None if ending is ... else Ending.cut if ending is None else Ending(ending)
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

    def _keep(self, piece: str | bytes) -> None:
        if not isinstance(piece, str | bytes | bytearray):
            raise TypeError(f"feed takes str or bytes, not {type(piece).__name__}")
        if not piece:
            return
        if self._fed and self._is_text != isinstance(piece, str):
            raise TypeError("feed one gate either str or bytes, not both")
        self._is_text = isinstance(piece, str)
        self._fed += len(piece)
        if self._overflowed:
            return
        room = self._max_bytes - len(self._buffer)
        if isinstance(piece, str) and len(piece) <= room:  # No need to copy what cannot fit.
            piece = piece.encode("utf-8", "surrogatepass")
        if isinstance(piece, str) or len(piece) > room:
            self._overflowed, self._buffer = True, bytearray()
        else:
            self._buffer += piece

    def _close(self, verdict: Verdict) -> Verdict:
        self._verdict, self._buffer = verdict, bytearray()
        return verdict

    def _judge(self, ending: Ending | None) -> Verdict:
        try:
            return Verdict("ok", self._document(ending), why="The document is whole.")
        except Refusal as refusal:
            return Verdict("partial", self._fed, *refusal.args)

    def _document(self, ending: Ending | None) -> Any:
        if self._overflowed:
            raise Refusal("too_large", f"More than {self._max_bytes} bytes were fed.")
        vouched_for = ending is Ending.unknown and self._terminator is not None
        if ending not in (None, Ending.complete) and not vouched_for:
            raise Refusal(str(ending), f"The stream's ending was '{ending}', not 'complete'.")
        try:
            text = self._buffer.decode("utf-8", "surrogatepass" if self._is_text else "strict")
        except UnicodeDecodeError as error:
            raise Refusal("not_utf8", f"The bytes are not whole UTF-8 ({error}).") from None
        if self._terminator is not None:
            text = before_terminator(text, self._terminator)
        doc = parse(text)
        require_keys(doc, self._required)
        if type(doc) in (int, float) and self._terminator is None and ending is None:
            raise Refusal("bare_number", "A bare number needs a terminator or a complete ending.")
        for rule in self._rules:
            _require_rule(rule, doc)
        return doc


def _require_rule(rule: Callable[[Any], object], doc: Any) -> None:
    name = getattr(rule, "__name__", type(rule).__name__)
    try:
        holds = bool(rule(doc))
    except Exception as error:
        raise Refusal("rule_raised", f"The rule {name} raised {error!r}.") from None
    if not holds:
        raise Refusal("rule_failed", f"The rule {name} does not hold.")


class SyntaxGate:
    """Notebook 2's gate, kept to be fooled: it trusts whatever parses, and has no guard."""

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
