"""Run a tool only on arguments that are finished, parse strictly and fit its schema.

The proof that a call is finished is the provider's completion signal, never the shape of the
JSON. So the gate takes only the final Reply: it has no way to look at a part.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import isasyncgenfunction
from threading import RLock
from typing import Any, Literal

from harness.document import WHITESPACE, Refusal, parse
from harness.guards.schemas import schema_checker
from harness.jobs.steps import Steps, refuse_async_function, run, run_async
from harness.verdict import Ending
from harness.wire.events import Reply, ToolCall

USE_ASYNC = "Use AsyncToolGate or route_async."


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
        self._calls, self._lock = _Calls(tools), RLock()
        for tool, _ in self._calls.tools.values():
            refuse_async_function(f"the tool {tool.name!r}", tool.run, USE_ASYNC)

    def finish(self, reply: Reply) -> list[CallResult]:
        """Run the sound calls, in order. Asked again, it gives the same results and runs none."""
        with self._lock:
            return run(self._calls.finish(reply), USE_ASYNC, allow_futures=True)


class AsyncToolGate:
    """A ToolGate for asyncio. Its tools may be async or not."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        import asyncio

        self._calls, self._lock = _Calls(tools), asyncio.Lock()

    async def finish(self, reply: Reply) -> list[CallResult]:
        """Run the sound calls, one after another. After a cancel, no further tool starts."""
        async with self._lock:
            return await run_async(self._calls.finish(reply))


class _Calls:
    """What both gates decide. They make the calls: see jobs/steps.py."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self.tools: dict[str, tuple[Tool, Callable[[Any], str | None]]] = {}
        for tool in tools:
            if not isinstance(tool, Tool) or not callable(tool.run):
                raise TypeError("tools is a list of Tool(name, schema, function)")
            if isasyncgenfunction(tool.run):
                raise TypeError(f"the tool {tool.name!r} yields, so calling it would not run it")
            if tool.name in self.tools:
                raise ValueError(f"two tools are named {tool.name!r}")
            self.tools[tool.name] = tool, schema_checker(tool.name, tool.schema)
        self._reply: Reply | None = None
        self._results: list[CallResult] = []

    def finish(self, reply: Reply) -> Steps[list[CallResult]]:
        if not isinstance(reply, Reply):
            raise TypeError(f"finish takes the Reply from read_reply, not {type(reply).__name__}")
        if self._reply is None:
            self._reply = reply  # First, so that not even Ctrl-C in a tool allows a rerun.
            why = "The gate was stopped before this call."
            self._results = [
                CallResult(c.name, "incomplete", why, id=c.id) for c in reply.tool_calls
            ]
            seen = set()
            for index, call in enumerate(reply.tool_calls):
                repeated = bool(call.id) and call in seen
                self._results[index] = yield from self._decide(index, call, reply.ending, repeated)
                seen.add(call)
        elif reply != self._reply:
            raise RuntimeError("finish with a second reply: take a new gate for each attempt")
        return list(self._results)

    def _decide(
        self, index: int, call: ToolCall, ending: Ending, repeated: bool
    ) -> Steps[CallResult]:
        result = partial(CallResult, call.name, id=call.id)
        if ending != Ending.complete:
            return result("incomplete", f"The stream's ending was '{ending}', not 'complete'.")
        if repeated:
            return result("duplicate", "The same call came earlier in this reply.")
        if call.name not in self.tools:
            return result("invalid", f"There is no tool named {call.name!r}.")
        tool, first_error = self.tools[call.name]
        if not call.arguments.lstrip(WHITESPACE).startswith("{"):  # Not even a Markdown fence.
            return result("invalid", "The arguments are not a JSON object.")
        try:
            arguments = parse(call.arguments)
        except Refusal as refusal:
            return result("invalid", refusal.args[1])
        if why := first_error(arguments):
            return result("invalid", why)

        def start() -> object:
            # This result stands if the tool never returns, as after a cancel or Ctrl-C.
            self._results[index] = result("failed", "The tool was stopped part way.", arguments)
            return tool.run(arguments)

        try:
            return result("ran", "The tool ran.", arguments, (yield start))
        except Exception as error:  # The other calls' results must not be lost with it.
            return result("failed", f"The tool raised {error!r}.", arguments, error)
