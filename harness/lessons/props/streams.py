"""A stream with simulated failures, for testing a retry loop."""

import json
from typing import Any

from harness.lessons.props.transfers import TRANSFER
from harness.replay import replay

# Scene -> how much of the payload arrives, whether Stop is pressed, and the ending.
SCENES = {
    "whole": ("whole", False, "complete"),
    "half, cut": ("half", False, "cut"),
    "whole, cut": ("whole", False, "cut"),
    "no amount": ("no amount", False, "complete"),
    "half, length": ("half", False, "length"),
    "whole, length": ("whole", False, "length"),
    "half, Stop": ("half", True, "cut"),
    "whole, Stop": ("whole", True, "complete"),
    "half, length, Stop": ("half", True, "length"),
    "whole, length, Stop": ("whole", True, "length"),
    "whole, cut, Stop": ("whole", True, "cut"),
}


class ScriptedStream:
    """Each call feeds a gate one attempt, as the next scene says. Later attempts are "whole"."""

    def __init__(self, *scenes: str, payload: str = TRANSFER) -> None:
        for scene in scenes:
            if scene not in SCENES:
                raise ValueError(f"{scene!r} is not a scene: use one of {list(SCENES)}")
        self._scenes = iter(scenes)
        self._gates: dict[int, Any] = {}
        self._texts = {
            "whole": payload,
            "half": payload[: len(payload) // 2],
            "no amount": json.dumps({"to": json.loads(payload)["to"]}),
        }

    @property
    def attempts(self) -> int:
        return len(self._gates)

    def __call__(self, gate: Any) -> str:
        if id(gate) in self._gates:
            raise RuntimeError("this gate has already served an attempt")
        self._gates[id(gate)] = gate
        amount, stop, ending = SCENES[next(self._scenes, "whole")]
        text = self._texts[amount]
        for piece in replay(text, len(text)):
            gate.feed(piece)
        if stop:
            gate.abort()
        return ending
