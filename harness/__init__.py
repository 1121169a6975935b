"""Make streamed output safe to stop: buffer it, and commit only on proof that it is finished."""

from harness.gate import StreamGate, SyntaxGate
from harness.replay import PAYLOAD, replay
from harness.sweep import sweep
from harness.verdict import Ending, Verdict

__all__ = ["PAYLOAD", "Ending", "StreamGate", "SyntaxGate", "Verdict", "replay", "sweep"]
