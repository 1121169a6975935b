"""Run a tool only on arguments that are finished, parse strictly and fit its schema.

The proof that a call is finished is the provider's completion signal, never the shape of the
JSON. So the gate takes only the final Reply: it has no way to look at a part.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from inspect import isasyncgenfunction
from threading import RLock
from typing import Any, Literal

from harness.document import WHITESPACE, Refusal, parse
from harness.jobs.sync_async import Steps, refuse_async_function, run, run_async
from harness.verdict import Ending
from harness.wire.events import Reply, ToolCall

USE_ASYNC = "Use AsyncToolGate or route_async."
INSTALL_THE_EXTRA = """\
ToolGate needs jsonschema 4.18 or later to check a tool's schema. Install the extra [jsonschema]:
    pip install "/path/to/clone/packaging/harness[jsonschema]"
or only the library that it adds:
    pip install "jsonschema>=4.18"\
"""
# Providers' schemas use nine formats. jsonschema checks these three well by itself. It passes four
# in silence unless further libraries are installed, and is lax about uuid and email.
BUILT_IN_FORMATS = ("date", "ipv4", "ipv6")
TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
LABEL = r"[A-Z\d]([A-Z\d-]{0,61}[A-Z\d])?"
HOST = rf"(?=.{{1,253}}\Z){LABEL}(\.{LABEL})*"
ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
FORMATS = {
    "time": TIME,
    "date-time": rf"(?P<date>\d{{4}}-\d\d-\d\d)T{TIME}",
    "duration": r"P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)",
    "uuid": r"[A-F\d]{8}(-[A-F\d]{4}){3}-[A-F\d]{12}",
    "hostname": rf"{HOST}\.?",
    "email": rf"(?=[^@]{{1,64}}@){ATOM}(\.{ATOM})*@{HOST}",
}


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
    """What both gates decide. They make the calls: see jobs/sync_async.py."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self.tools: dict[str, tuple[Tool, Callable[[Any], str | None]]] = {}
        for tool in tools:
            if not isinstance(tool, Tool) or not callable(tool.run):
                raise TypeError("tools is a list of Tool(name, schema, function)")
            if isasyncgenfunction(tool.run):
                raise TypeError(f"the tool {tool.name!r} yields, so calling it would not run it")
            if tool.name in self.tools:
                raise ValueError(f"two tools are named {tool.name!r}")
            self.tools[tool.name] = tool, _schema_checker(tool.name, tool.schema)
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


def _schema_checker(name: str, schema: Mapping[str, Any]) -> Callable[[Any], str | None]:
    """Check the schema now, and return a function that says what is wrong with a value, if any.

    It never fetches anything. jsonschema is loaded only here, since the light install may lack it.
    """
    try:
        from jsonschema import Draft202012Validator, FormatChecker, SchemaError
        from jsonschema.exceptions import best_match
        from jsonschema.validators import validator_for
        from referencing import Registry, Resource
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012
    except ImportError as error:  # Missing, or too old to have these names.
        raise ModuleNotFoundError(INSTALL_THE_EXTRA, name=error.name) from error

    if not isinstance(schema, Mapping):
        raise TypeError(f"the schema of {name!r} must be a dict, not {type(schema).__name__}")
    contents = dict(schema)
    kind = validator_for(contents, default=Draft202012Validator)
    offline: Registry[Any] = Registry()  # By default, jsonschema downloads an unknown $ref.
    try:
        kind.check_schema(contents)
        resource = Resource.from_contents(contents, default_specification=DRAFT202012)
        _follow_refs(resource, offline.resolver_with_root(resource))
    except SchemaError as error:
        raise ValueError(f"The schema of {name!r} is not JSON Schema: {error.message}") from None
    except Unresolvable as error:
        raise ValueError(
            f"The schema of {name!r} refers to {error.ref!r}, which it does not contain. "
            "Nothing is fetched: copy that schema under $defs."
        ) from None
    formats = FormatChecker(BUILT_IN_FORMATS)
    for format_name, pattern in FORMATS.items():
        formats.checks(format_name, raises=ValueError)(partial(_fits, pattern))
    validator = kind(contents, registry=offline, format_checker=formats)

    def first_error(value: Any) -> str | None:
        try:
            error = best_match(validator.iter_errors(value))
        except (RecursionError, OverflowError, Unresolvable) as failure:
            return f"The arguments could not be validated ({type(failure).__name__})."
        return None if error is None else f"At {error.json_path}: {error.message}."

    return first_error


def _fits(pattern: str, value: object) -> bool:
    if not isinstance(value, str):
        return True  # A format says nothing of other types.
    match = re.fullmatch(pattern, value, re.ASCII | re.IGNORECASE)
    if match and "date" in match.groupdict():
        date.fromisoformat(match["date"])  # It raises for 30 February.
    return bool(match)


def _follow_refs(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, Mapping):
        for keyword in ("$ref", "$dynamicRef"):
            if keyword in resource.contents:
                resolver.lookup(resource.contents[keyword])
    for inner in resource.subresources():
        _follow_refs(inner, resolver.in_subresource(inner))
