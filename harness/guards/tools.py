"""Run a tool only on arguments that are finished, parse strictly and fit its schema.

The proof that a call is finished is the provider's completion signal, never the shape of the
JSON. So the gate takes only the final Reply: it has no way to look at a part.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from threading import RLock
from typing import Any, Literal

from harness.document import WHITESPACE, Refusal, parse
from harness.guards.schemas import schema_checker
from harness.verdict import Ending
from harness.wire.events import Reply, ToolCall


@dataclass(frozen=True, slots=True)
class Tool:
    """`run(arguments)` gets one dict, which has passed the JSON Schema `schema`."""

    name: str
    schema: Mapping[str, Any]
    run: Callable[[dict[str, Any]], object]


@dataclass(frozen=True, slots=True)
class CallResult:
    """What became of one call. It is true only if the tool ran and returned.

    incomplete  the provider never said that the reply was finished: ask again
    invalid     it did, but the call is wrong: tell the model `why`
    duplicate   the same call, with the same id, came earlier in this reply
    failed      the tool ran and raised; `value` is the exception
    """

    name: str
    status: Literal["ran", "failed", "incomplete", "invalid", "duplicate"]
    why: str = ""
    arguments: dict[str, Any] | None = None  # only if the tool was called
    value: object = None
    id: str = ""

    def __bool__(self) -> bool:
        return self.status == "ran"


class ToolGate:
    """Decide the calls of one reply. Like a StreamGate, one gate serves one attempt."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools: dict[str, tuple[Tool, Callable[[Any], str | None]]] = {}
        for tool in tools:
            if not isinstance(tool, Tool) or not callable(tool.run):
                raise TypeError("tools is a list of Tool(name, schema, function)")
            if tool.name in self._tools:
                raise ValueError(f"two tools are named {tool.name!r}")
            self._tools[tool.name] = tool, schema_checker(tool.name, tool.schema)
        self._reply: Reply | None = None
        self._results: list[CallResult] = []
        self._lock = RLock()

    def finish(self, reply: Reply) -> list[CallResult]:
        """Run the sound calls, in order. Asked again, it gives the same results and runs none."""
        if not isinstance(reply, Reply):
            raise TypeError(f"finish takes the Reply from read_reply, not {type(reply).__name__}")
        with self._lock:
            if self._reply is None:
                self._reply = reply  # First, so that not even Ctrl-C in a tool allows a rerun.
                seen = set()
                for call in reply.tool_calls:
                    repeated = bool(call.id) and call in seen
                    self._results.append(self._decide(call, reply.ending, repeated))
                    seen.add(call)
            elif reply != self._reply:
                raise RuntimeError("finish with a second reply: take a new gate for each attempt")
            return list(self._results)

    def _decide(self, call: ToolCall, ending: Ending, repeated: bool) -> CallResult:
        result = partial(CallResult, call.name, id=call.id)
        if ending != Ending.complete:
            return result("incomplete", f"The stream's ending was '{ending}', not 'complete'.")
        if repeated:
            return result("duplicate", "The same call came earlier in this reply.")
        if call.name not in self._tools:
            return result("invalid", f"There is no tool named {call.name!r}.")
        tool, first_error = self._tools[call.name]
        if not call.arguments.lstrip(WHITESPACE).startswith("{"):  # Not even a Markdown fence.
            return result("invalid", "The arguments are not a JSON object.")
        try:
            arguments = parse(call.arguments)
        except Refusal as refusal:
            return result("invalid", refusal.args[1])
        if why := first_error(arguments):
            return result("invalid", why)
        try:
            return result("ran", "The tool ran.", arguments, tool.run(arguments))
        except Exception as error:  # The other calls' results must not be lost with it.
            return result("failed", f"The tool raised {error!r}.", arguments, error)
