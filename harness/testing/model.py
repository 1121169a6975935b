"""The model's side of one run: its replies, which request gets which, and the one that stops."""

import codecs
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from harness.endpoint.practice.messages import Response, Silence, first
from harness.endpoint.practice.script import OK, Fault, Payload, Script, refusal
from harness.endpoint.practice.writer import Form
from harness.testing.stops import SILENCES, Stop
from harness.verdict import Ending
from harness.wire import Reply, read_reply
from harness.wire.fields import Json

# What gives JSON its shape: a key, an escape, a literal or an exponent. Or else any character.
_SHAPE_OR_CHARACTER = re.compile(
    r'"(?:[^"\\\n]|\\.){0,200}"\s*:|\\u[0-9a-fA-F]{4}|\\.|\b(?:true|false|null)\b|(?<=\d)[eE]|(.)'
)
MAX_ATTEMPTS = 100  # After these, the whole reply is served, to let an endless retry loop out.
MAX_REQUESTS = 1000  # After these, every request is refused.
LONGEST_HOLD = 2.0  # Seconds that a reply waits for us to cancel the consumer, or to call observe.
HOLD = "hold"  # Not a stop: the whole reply, held back while `observe` is read.
Features = Counter[tuple[str, object]]


class Conversation:
    """One reply for each model call of the uncut run, for code that makes several.

        Conversation(ToolCall("pay", '{"amount": 12500}'), "Paid.")

    A turn is any payload, a ToolCall, or a list of ToolCalls that are made at once.
    """

    def __init__(self, *turns: Payload) -> None:
        if not turns:
            raise ValueError("A Conversation needs at least one turn.")
        self.turns = turns

    def __repr__(self) -> str:
        return f"Conversation({', '.join(map(repr, self.turns))})"


class Replies:
    """The script for each turn. A payload that is not a Conversation answers every turn."""

    def __init__(self, payload: Payload | Conversation, tool: str | None) -> None:
        if isinstance(payload, Conversation) and tool is not None:
            raise ValueError("In a Conversation, give a ToolCall as the turn: leave out the tool.")
        turns = payload.turns if isinstance(payload, Conversation) else (payload,)
        self._scripts = [_finished(Script(turn, tool)) for turn in turns]
        self.turns = len(turns) if isinstance(payload, Conversation) else None
        self.dialects = {script.dialect for script in self._scripts}  # those of recordings
        self.script = cache(self._script)
        self.variant = cache(self._variant)

    def _script(self, turn: int, repeats: int = 0) -> Script:
        """`repeats` counts how often this run has had the turn's whole reply already.

        A model gives each tool call a new id, in a later turn and when it is asked again.
        """
        script = self._scripts[turn if self.turns else 0]
        if not (self.turns and (turn or repeats)) or script.dialect:
            return script
        ids = (f"call_{turn}_{repeats}_{index}" for index in range(len(script.parts)))
        return Script.of([replace(part, id=part.id or next(ids)) for part in script.parts])

    def _variant(self, turn: int, *, other_text: bool) -> Script:
        """What a failed attempt streams. It has other ids, and other text of the same shape."""
        parts = [
            replace(part, id=f"lost_{index}") for index, part in enumerate(self.script(turn).parts)
        ]
        if other_text:
            parts = [replace(part, pieces=varied(part.pieces)) for part in parts]
        return Script.of(parts)


def varied(pieces: tuple[str, ...]) -> tuple[str, ...]:
    """Other letters and digits, in pieces of the same sizes. JSON keeps its keys, and is valid."""
    text = _SHAPE_OR_CHARACTER.sub(lambda m: _other(m[1]) if m[1] else m[0], "".join(pieces))
    characters = iter(text)
    return tuple("".join(next(characters) for _ in piece) for piece in pieces)


def _other(character: str) -> str:
    """A far character, not the next one: with that, row 1 of a list would become its row 2."""
    if character in "0123456789":
        return str((int(character) + 4) % 9 + 1)  # Never 0, which may not start a number.
    if character.isascii():
        return codecs.encode(character, "rot13")
    neighbour = chr(ord(character) ^ 1)  # It has as many bytes.
    return neighbour if neighbour.isprintable() and character.isprintable() else character


def _finished(script: Script) -> Script:
    if script.ending not in (Ending.complete, Ending.unknown):
        raise ValueError(
            f"The recording's ending is '{script.ending}', and a sweep needs a finished reply to "
            "stop. The `inspect` command says why."
        )
    return script


@dataclass(frozen=True)
class Exchange:
    """One request, and its answer."""

    turn: int
    form: Form
    body: Json
    script: Script
    fault: Fault
    response: Response

    @property
    def sent(self) -> bytes:
        """The body, as far as the consumer waited for it."""
        silence = self.response.silence
        left_early = silence and self.fault.kind == "stall" and not silence.lasted
        return self.response.body[: self.fault.at if left_early else None]

    @cached_property
    def reply(self) -> Reply:
        return read_reply(self.sent, self.form.dialect)

    @property
    def finished(self) -> bool:
        """Whether all the content was sent, and the provider did not call it unfinished."""
        if self.fault.kind not in ("cut", "reset", *SILENCES):
            return self.fault.kind in ("ok", HOLD, "split", "refusal-stop")
        whole = read_reply(self.script.whole(self.form).body, self.form.dialect)
        return _content(self.reply) == _content(whole)


def _content(reply: Reply) -> list[str]:
    return [reply.text.rstrip(), *(call.arguments.rstrip() for call in reply.tool_calls)]


class Session:
    """With no stop, this is an uncut run, and the requests' order gives their turns.

    `moves_on` is for a request that fits several turns equally well. It gets the stopped turn
    again, as a retry would; with `moves_on` it gets the next one.
    """

    def __init__(
        self,
        replies: Replies,
        stop: Stop | None = None,
        uncut: Sequence[Exchange] = (),
        *,
        stall: float = 0.0,
        moves_on: bool = False,
    ) -> None:
        self.stop = stop
        self.exchanges: list[Exchange] = []
        self.stopped: list[Exchange] = []  # those that met the fault
        self.overflowed = False  # It made more requests than it was given replies for.
        self.was_unsure = False  # `moves_on` would have changed an answer.
        self.on_hold: Callable[[], object] = lambda: None  # called as a reply starts to wait
        self.between_reads: float | None = None  # for a split, in place of the usual pause
        self._replies, self._stall, self._moves_on = replies, stall, moves_on
        self._uncut = [exchange.body for exchange in uncut]
        self._released = threading.Event()
        self._lock = threading.Lock()

    def answer(self, form: Form, body: Json) -> Response:
        with self._lock:
            turn = self._turn_of(body)
            if len(self.exchanges) >= MAX_REQUESTS or turn == self._replies.turns:
                self.overflowed = True
                return refusal(form.dialect, 400, "The sweep has no more replies for this run.")
            if self.stop and self._is_due(self.stop, turn):
                exchange = self._stopped(self.stop, form, body)
                self.stopped.append(exchange)
            else:
                script = self._replies.script(turn, self._answered().count(turn))
                exchange = Exchange(turn, form, body, script, OK, script.whole(form))
            self.exchanges.append(exchange)
            return exchange.response

    def release(self) -> None:
        """End any silence now."""
        self._released.set()

    @property
    def waited_in_vain(self) -> bool:
        """Whether a reply was held for the whole time, because the consumer blocked its loop."""
        held = (each for each in self.stopped if each.fault.kind in ("cancel", HOLD))
        return any(each.response.silence and each.response.silence.lasted for each in held)

    def _answered(self) -> list[int]:
        return [each.turn for each in self.exchanges if each.fault.kind in ("ok", HOLD, "split")]

    def _turn_of(self, body: Json) -> int:
        if not self._uncut:
            return len(self.exchanges)
        done, every = self._answered(), range(len(self._uncut))
        if self.stopped:
            sent: dict[int, Json] = {}
            for exchange in self.exchanges:
                sent.setdefault(exchange.turn, exchange.body)
            fitting = _likeliest_turns(body, self._uncut, sent)
        else:  # Calls that are made at once can arrive in any order.
            fitting = [n for n in every if self._uncut[n] == body and n not in done] or list(every)
        waiting = [turn for turn in fitting if turn not in done] or fitting[-1:]
        if self.stopped and waiting[0] == self.stopped[0].turn and len(waiting) > 1:
            self.was_unsure = True
            return waiting[self._moves_on]
        return waiting[0]

    def _is_due(self, stop: Stop, turn: int) -> bool:
        single = stop.once or stop.fault.kind in ("cancel", HOLD)
        return turn == stop.turn and len(self.stopped) < (1 if single else MAX_ATTEMPTS)

    def _stopped(self, stop: Stop, form: Form, body: Json) -> Exchange:
        def served(script: Script) -> Exchange:
            response = self._response(script, form, stop)
            return Exchange(stop.turn, form, body, script, stop.fault, response)

        if not stop.once:
            return served(self._replies.script(stop.turn))
        variant = served(self._replies.variant(stop.turn, other_text=True))
        if not variant.finished:
            return variant
        # A finished reply may be committed, so its text has to be the payload's.
        return served(self._replies.variant(stop.turn, other_text=False))

    def _response(self, script: Script, form: Form, stop: Stop) -> Response:
        kind, whole = stop.fault.kind, script.whole(form)
        if kind not in (HOLD, *SILENCES):
            response = script.respond(form, stop.fault)
            if response.silence and self.between_reads:
                return replace(response, silence=Silence(1, self.between_reads))
            return response
        hold = Silence(None, LONGEST_HOLD, lambda: self.on_hold(), self._released)
        if kind == HOLD:
            return replace(whole, silence=hold)
        at = stop.fault.at or 0
        head = first(whole.events, at)
        if kind == "cancel":
            return replace(whole, events=head, silence=replace(hold, after=len(head)))
        rest = () if stop.once else (whole.body[at:],)  # A variant never gets to its end.
        silence = Silence(len(head), self._stall, over=self._released)
        return replace(whole, events=head + rest, silence=silence)


def _likeliest_turns(body: Json, uncut: Sequence[Json], sent: dict[int, Json]) -> list[int]:
    """The turns that fit `body` best, in order. `sent` has this run's first body for each turn.

    After a stop, a request may be a retry, the next call, or a restart. It is matched to the uncut
    run's request with the same body. Failing that, it goes with the most similar one, since a retry
    may raise its token cap, or carry a new time or id.
    """
    known = [sent.get(turn, was) for turn, was in enumerate(uncut)]
    if exact := [turn for turn in range(len(uncut)) if body in (known[turn], uncut[turn])]:
        return exact
    # An app may send a history that grows from run to run. So compare only what each request
    # adds to the first one of its own run.
    start = next(iter(sent.values()))
    added = _difference(body, start)
    distances = []
    for turn, other in enumerate(known):
        gap = _difference(other, start if turn in sent else uncut[0])
        gap.subtract(added)
        distances.append(sum(map(abs, gap.values())))
    return [turn for turn, distance in enumerate(distances) if distance == min(distances)]


def _difference(body: Json, start: Json) -> Features:
    features = Counter(_features(body, ""))
    features.subtract(_features(start, ""))
    return features


def _features(value: object, path: str) -> Iterator[tuple[str, object]]:
    """Each field that is present, and each value, with no regard for its position in a list."""
    yield path, ...
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _features(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _features(inner, f"{path}[]")
    else:
        yield path, value
