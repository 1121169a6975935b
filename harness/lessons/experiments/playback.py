"""One attempt, played a piece at a time, which Stop can interrupt at any moment."""

from collections.abc import Callable, Iterable
from typing import Any

from harness.document import key_list
from harness.lessons.checking.runner import clip
from harness.lessons.experiments.cuts import check_payload
from harness.lessons.experiments.skipped import PictureRunner
from harness.lessons.experiments.values import GateClass, read_answer, require_callable
from harness.replay import replay

PIECES = 16


class Playback:
    """A handler that paints each piece, feeds it to a new gate, and writes only on ok."""

    def __init__(self, gate: GateClass, payload: Any, required: Iterable[str]):
        check_payload(payload)
        require_callable("gate", gate, "the class itself, such as StreamGate")
        keys = key_list(required)
        self.pieces = list(replay(payload, len(payload), max(1, -(-len(payload) // PIECES))))
        self.screen = payload[:0]
        self.rows: list[str] = []
        self.log: list[tuple[str, str]] = []  # each call worth telling, and what came of it
        self.state = "playing"  # then finished, stopped or crashed
        self.stopped_late = False
        self._fed = 0
        self._runner = PictureRunner()
        self._gate = self._call("gate(required)", lambda: gate(keys))

    def step(self) -> None:
        """Deliver the next piece, or finish if there is none."""
        if self.state != "playing":
            return
        if self._fed == len(self.pieces):
            self.state = "finished"
            self._finish()
            return
        piece = self.pieces[self._fed]
        self._fed += 1
        self.screen += piece
        self._call(f"feed({piece!r})", lambda: self._gate.feed(piece))

    def stop(self) -> None:
        """Abort. A handler that was still reading then calls finish, as it always does."""
        if self.state in ("stopped", "crashed") or self.stopped_late:
            return
        self.stopped_late = self.state == "finished"
        if not self.stopped_late:
            self.state = "stopped"
        said = self._call("abort()", lambda: clip(repr(self._gate.abort())))
        if self.state != "crashed":
            self.log.append(("abort()", said))
        if self.state == "stopped":
            self._finish()

    def _finish(self) -> None:
        if answer := self._call("finish()", lambda: read_answer(self._gate.finish())):
            self.log.append(("finish()", answer.pair))
            if answer.ok:
                self.rows.append(answer.document)

    def _call(self, call: str, action: Callable[[], Any]) -> Any:
        run = self._runner.run(action)
        if run.output:
            self.log.append((call, f"printed {run.output}"))
        if run.error:
            self.state = "crashed"
            self.log.append((call, run.error))
        return run.value


def played(gate: GateClass, payload: Any, required: Iterable[str], *, late: bool) -> Playback:
    """A whole run with no clock: Stop comes halfway, or after the end if `late`."""
    playback = Playback(gate, payload, required)
    for _ in range(len(playback.pieces) + 1 if late else len(playback.pieces) // 2):
        playback.step()
    playback.stop()
    return playback
