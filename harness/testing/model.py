"""The model's side of one run: which request gets which reply, and the one that stops."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.endpoint.practice.messages import Response, Silence, first
from harness.endpoint.practice.script import CLOSED, OK, Fault, Script, refusal
from harness.endpoint.practice.writer import Form
from harness.testing.follow_ups import handed_back, likeliest_turns
from harness.testing.replies import Replies
from harness.testing.stops import SILENCES, STATUSES, Stop
from harness.wire import Reply, read_reply
from harness.wire.fields import Json

MAX_ATTEMPTS = 100  # After these, the whole reply is served, to let an endless retry loop out.
MAX_REQUESTS = 1000  # After these, every request is refused.
LONGEST_RETRYING = 10.0  # Seconds of backing off. Then it gets an error that nobody retries.
LONGEST_HOLD = 2.0  # Seconds that a reply waits for us to cancel the consumer, or to call observe.
HOLD = "hold"  # Not a stop: the whole reply, held back while `observe` is read.
REFUSAL = Fault("400")
NO_PAUSE = {"Retry-After": "0", "retry-after-ms": "1"}  # Some SDKs take a 0 for no advice at all.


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
        return read_reply(self.sent if self.response.status == 200 else b"", self.form.dialect)

    @cached_property
    def finished(self) -> bool:
        """Whether all the content was sent, and the provider did not call it unfinished."""
        if self.fault.kind not in ("cut", "reset", *SILENCES):
            return self.fault.kind in ("ok", HOLD, "split", "refusal-stop", "late-error")
        whole = read_reply(self.script.whole(self.form).body, self.form.dialect)
        return _content(self.reply) == _content(whole)


def _content(reply: Reply) -> list[str]:
    return [reply.text.rstrip(), *(call.arguments.rstrip() for call in reply.tool_calls)]


@dataclass(frozen=True)
class Reading:
    """How to take the requests that follow a stop. The sweep tries another where it was unsure."""

    # A request that fits several turns equally well is the next call, and not a retry.
    moves_on: bool = False
    # A request that hands the text back wants the rest, even if it does not say so.
    goes_on: bool = False
    # The stopped reply is the payload's own start, with no other characters or closed braces.
    # Only such a text has a rest.
    is_verbatim: bool = False


class Session:
    """With no `uncut`, this is the uncut run, and the requests' order gives their turns.

    With `edition` above 0, the replies have other ids and token counts, as a real model's would.
    """

    def __init__(
        self,
        replies: Replies,
        stop: Stop | None = None,
        uncut: Sequence[Exchange] = (),
        *,
        stall: float = 0.0,
        reading: Reading | None = None,
        edition: int = 0,
    ) -> None:
        self.stop, self.reading = stop, reading or Reading()
        self.exchanges: list[Exchange] = []
        self.stopped: list[Exchange] = []  # those that met the fault
        self.overflowed = False  # It made more requests than it was given replies for.
        self.misuse = ""  # why a request could not be answered
        self.other_readings: dict[Reading, None] = {}  # that would have changed an answer
        self.misread = False  # It asked for the rest of a text that was not the payload's start.
        self.on_request: Callable[[int], object] = lambda turn: None
        self.on_hold: Callable[[], object] = lambda: None  # called as a reply starts to wait
        self.between_reads: float | None = None  # for a split, in place of the usual pause
        self._replies, self._stall, self._edition = replies, stall, edition
        self._uncut = [exchange.body for exchange in uncut]
        self._first_stop = 0.0  # its time
        self._so_far = ""  # the stopped turn's text, through all its continuations
        self._released = threading.Event()
        self._lock = threading.Lock()

    def answer(self, form: Form, body: Json) -> Response:
        with self._lock:
            rest = self._rest_for(body)
            turn = self._turn_of(body) if rest is None else self.stopped[0].turn
            if len(self.exchanges) >= MAX_REQUESTS or turn == self._replies.turns:
                self.overflowed = True
                return refusal(form.dialect, 400, "The sweep has no more replies for this run.")
            self.on_request(turn)
            form = replace(form, extra_tokens=self._edition) if self._edition else form
            repeats = self._answered().count(turn) + self._edition
            try:
                script = rest or self._replies.script(turn, form.dialect, body, repeats)
            except ValueError as error:
                self.misuse = f"No reply can be written for request {turn + 1}, since {error}."
                return refusal(form.dialect, 400, self.misuse)
            # A model that has nothing left to say does not run out of tokens.
            if (rest is None or rest.text) and (fault := self._fault_for(turn)):
                exchange = self._stopped(Exchange(turn, form, body, script, fault, Response(())))
                self.stopped.append(exchange)
            else:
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

    @property
    def was_refused(self) -> bool:
        return any(each.fault == REFUSAL for each in self.stopped)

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
            fitting = likeliest_turns(body, self._uncut, sent)
        else:  # Calls that are made at once can arrive in any order.
            fitting = [n for n in every if self._uncut[n] == body and n not in done] or list(every)
        waiting = [turn for turn in fitting if turn not in done] or fitting[-1:]
        if self.stopped and waiting[0] == self.stopped[0].turn and len(waiting) > 1:
            self.other_readings[replace(self.reading, moves_on=True)] = None
            return waiting[self.reading.moves_on]
        return waiting[0]

    def _rest_for(self, body: Json) -> Script | None:
        """The rest of the stopped reply's text, if that is what the request asks for."""
        if not self.stopped or self.stopped[0].turn in self._answered():
            return None
        begun, last = self.stopped[0], self.stopped[-1]
        if body == begun.body or begun.script.parts[-1].tool:
            self._so_far = ""
            return None
        asked = handed_back(body, self._uncut, begun.body, self._so_far + last.reply.text)
        if not asked:
            return None
        whole = self._replies.script(begun.turn, begun.form.dialect, begun.body).text
        has_a_rest = whole.startswith(asked.text)
        if has_a_rest and (asked.wants_the_rest or self.reading.goes_on):
            self._so_far = asked.text
            return Script(whole.removeprefix(asked.text))
        self.misread |= asked.wants_the_rest and not self.reading.is_verbatim
        self.other_readings[replace(self.reading, goes_on=True, is_verbatim=True)] = None
        return None

    def _fault_for(self, turn: int) -> Fault | None:
        if not self.stop or turn != self.stop.turn:
            return None
        fault, retry, attempt = self.stop.fault, self.stop.retry, len(self.stopped)
        if not attempt:
            self._first_stop = time.monotonic()
            return fault
        if retry:
            return retry if attempt == 1 and retry != OK else None
        if fault.kind in ("cancel", HOLD) or attempt >= MAX_ATTEMPTS:
            return None
        # Only a retry can be refused: a continuation is no back-off.
        is_slow = time.monotonic() - self._first_stop > LONGEST_RETRYING + self._stall * attempt
        return REFUSAL if is_slow and not self._so_far else fault

    def _stopped(self, request: Exchange) -> Exchange:
        def served(script: Script, fault: Fault = request.fault) -> Exchange:
            response = self._response(script, request.form, fault)
            return replace(request, script=script, fault=fault, response=response)

        if self.reading.is_verbatim:
            kind = request.fault.kind.removesuffix(CLOSED)
            return served(request.script, replace(request.fault, kind=kind))
        if not self.stop or self.stop.retry != OK:
            return served(request.script)
        variant = served(self._replies.variant(request.script, other_text=True))
        if not variant.finished:
            return variant
        # A finished reply may be committed, so its text has to be the payload's.
        return served(self._replies.variant(request.script, other_text=False))

    def _response(self, script: Script, form: Form, fault: Fault) -> Response:
        kind, whole = fault.kind, script.whole(form)
        if kind not in (HOLD, *SILENCES):
            response = script.respond(form, fault)
            if kind in STATUSES:
                return replace(response, headers=response.headers | NO_PAUSE)
            if response.silence and self.between_reads:
                return replace(response, silence=Silence(1, self.between_reads))
            return response
        hold = Silence(None, LONGEST_HOLD, lambda: self.on_hold(), self._released)
        if kind == HOLD:
            return replace(whole, silence=hold)
        at = fault.at or 0
        head = first(whole.events, at)
        if kind == "cancel":
            return replace(whole, events=head, silence=replace(hold, after=len(head)))
        # A variant never gets to its end.
        rest = () if self.stop and self.stop.retry else (whole.body[at:],)
        silence = Silence(len(head), self._stall, over=self._released)
        return replace(whole, events=head + rest, silence=silence)
