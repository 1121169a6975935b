"""Guards for what a StreamGate does not cover: free text, tool calls, and regressions."""

from harness.guards.evals import EvalReport, EvalResult, evaluate, run_evals
from harness.guards.moderation import Stopped, moderate, moderate_async, phrase_classifier
from harness.guards.routing import route, route_async
from harness.guards.tools import AsyncToolGate, CallResult, Tool, ToolGate

__all__ = [
    "AsyncToolGate",
    "CallResult",
    "EvalReport",
    "EvalResult",
    "Stopped",
    "Tool",
    "ToolGate",
    "evaluate",
    "moderate",
    "moderate_async",
    "phrase_classifier",
    "route",
    "route_async",
    "run_evals",
]
