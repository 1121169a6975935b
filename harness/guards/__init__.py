"""Guards for what a StreamGate does not cover: free text, tool calls, and regressions."""

from harness.guards.evals import EvalReport, EvalResult, evaluate, run_evals
from harness.guards.moderation import Stopped, moderate, phrase_classifier
from harness.guards.routing import route
from harness.guards.tools import CallResult, Tool, ToolGate

__all__ = [
    "CallResult",
    "EvalReport",
    "EvalResult",
    "Stopped",
    "Tool",
    "ToolGate",
    "evaluate",
    "moderate",
    "phrase_classifier",
    "route",
    "run_evals",
]
