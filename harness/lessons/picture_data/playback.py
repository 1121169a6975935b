"""One attempt, played a piece at a time, which Stop can interrupt at any moment."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

from harness.document import key_list
from harness.lessons.picture_data.cuts import check_payload
from harness.lessons.picture_data.judging import (
    Answer,
    GateClass,
    PictureRunner,
    read_answer,
    require_callable,
    whole_documents,
)
from harness.replay import replay
from harness.system.text import clip

PIECES = 16
ABORTED = ("aborted", 0)

Fault = Literal[
    "crashed",
    "wrong row",
    "wrote after Stop",
    "finish forgot Stop",
    "abort did not say aborted",
    "abort hid the commit",
    "ok twice",
    "finish forgot the commit",
]


class Playback:
    """A handler that shows each piece, feeds it to a new gate, and writes only on ok.

    `fault` is the first thing that the gate was seen to do wrong.
    """

    def __init__(self, gate: GateClass, payload: Any, required: Iterable[str]):
        check_payload(payload)
        require_callable("gate", gate, "the class itself, such as StreamGate")
        keys = key_list(required)
        self.pieces = list(replay(payload, len(payload), max(1, -(-len(payload) // PIECES))))
        self.screen = payload[:0]
        self.rows: list[str] = []
        self.log: list[tuple[str, str]] = []  # each call worth telling, and what came of it
        self.state = "playing"  # then finished, stopped or crashed
        self.stop_was_pressed = self.stopped_late = False
        self.fault: Fault | None = None
        self.shown = 0  # pieces
        self._whole = whole_documents(payload)
        self._committed: Answer | None = None
        self._runner = PictureRunner()
        self._gate = self._call("gate(required)", lambda: gate(keys))

    def step(self) -> None:
        """Deliver the next piece, or finish if there is none."""
        if self.state != "playing":
            return
        if self.shown < len(self.pieces):
            self.screen += self.pieces[self.shown]
            self._feed(self.pieces[self.shown])
            self.shown += 1
            return
        self.state = "finished"
        if (answer := self._finish()) and answer.ok:
            self._committed = answer
            if self._whole is not None and answer.canonical not in {None, *self._whole}:
                self._found("wrong row")

    def stop(self) -> None:
        if self.state == "playing":
            self.state, self.stop_was_pressed = "stopped", True
            self._stop_early()
        elif self.state == "finished" and not self.stopped_late:
            self.stop_was_pressed = self.stopped_late = True
            self._stop_late()

    def _stop_early(self) -> None:
        """The rest of the reply still arrives. Otherwise any gate would refuse, stopped or not."""
        said_aborted = self._abort(ABORTED)
        if rest := self.pieces[self.shown :]:
            self._feed(self.screen[:0].join(rest), "It was already on its way.")
        answer = self._finish()
        if answer and answer.ok:
            self._found("wrote after Stop")
        elif answer and answer.pair != repr(ABORTED):
            self._found("finish forgot Stop")
        elif not said_aborted:
            self._found("abort did not say aborted")

    def _stop_late(self) -> None:
        if self._committed is None:
            if not self._abort(ABORTED):
                self._found("abort did not say aborted")
        elif not self._abort(("ok", self._committed.value)):
            self._found("abort hid the commit")
        elif again := self._call("finish() again", self._finish_or_be_refused):
            self.log.append(("finish() again", again if isinstance(again, str) else again.pair))
            if isinstance(again, Answer):
                self._found("ok twice" if again.ok else "finish forgot the commit")

    def _feed(self, piece: str | bytes, note: str = "") -> None:
        call = "feed(the rest)" if note else f"feed({piece!r})"
        self._call(call, lambda: self._gate.feed(piece))
        if note and self.state != "crashed":
            self.log.append((call, note))

    def _abort(self, expected: tuple[str, Any]) -> bool:
        """Whether `abort` returns this pair."""

        def abort() -> tuple[str, bool]:
            got = self._gate.abort()
            return clip(repr(got)), isinstance(got, tuple | list) and tuple(got) == expected

        said, as_expected = self._call("abort()", abort) or ("", False)
        if said:
            self.log.append(("abort()", said))
        return as_expected

    def _finish(self) -> Answer | None:
        answer: Answer | None = self._call("finish()", lambda: read_answer(self._gate.finish()))
        if answer:
            self.log.append(("finish()", answer.pair))
            if answer.ok:
                self.rows.append(answer.document)
        return answer

    def _finish_or_be_refused(self) -> Answer | str:
        try:
            return read_answer(self._gate.finish())
        except RuntimeError as error:
            return clip(f"raised {error!r}")

    def _found(self, fault: Fault) -> None:
        self.fault = self.fault or fault

    def _call(self, call: str, action: Callable[[], Any]) -> Any:
        if self.state == "crashed":
            return None
        run = self._runner.run(action)
        if run.output:
            self.log.append((call, f"printed {run.output}"))
        if run.error:
            self.state, self.fault = "crashed", "crashed"
            self.log.append((call, run.error))
        return run.value


def played(gate: GateClass, payload: Any, required: Iterable[str], *, late: bool) -> Playback:
    """A whole run with no clock. Stop comes after the end if `late`.

    Otherwise it comes halfway, unless the gate goes wrong only when it comes at another moment.
    """
    new = partial(Playback, gate, payload, required)
    first = new()
    pieces = len(first.pieces)
    _stop_after(first, pieces + 1 if late else pieces // 2)
    if late or first.fault:
        return first
    others = (_stop_after(new(), steps) for steps in range(pieces + 1))
    return next((run for run in others if run.fault), first)


def _stop_after(playback: Playback, steps: int) -> Playback:
    for _ in range(steps):
        playback.step()
    playback.stop()
    return playback
