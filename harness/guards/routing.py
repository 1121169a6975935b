"""Send one stream down two paths: its text to the reader soon, its calls to the gate at the end."""

from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import aclosing, closing
from dataclasses import replace

from harness.guards.moderation import Classifier, Stopped, moderate, moderate_async
from harness.guards.tools import AsyncToolGate, CallResult, Tool, ToolGate
from harness.jobs.source import AsyncSource, Source
from harness.wire.events import CallPiece, Event, Reply, Text

Routed = Text | CallResult | Reply | Stopped


def route(
    source: Source,
    classifier: Classifier,
    tools: Iterable[Tool],
    *,
    fallback: str,
    window: int = 80,
    hold_back: bool = True,
    every: int = 1,
) -> Generator[Routed, None, None]:
    """Yield moderated Text, then a CallResult for each call, and last the Reply or Stopped.

    No event holds a part of any arguments, so the Reply's `tool_calls` is empty.
    After a moderation stop no tool runs. The options are those of `moderate`.
    """
    gate = ToolGate(tools)
    events = moderate(
        source, classifier, fallback=fallback, window=window, hold_back=hold_back, every=every
    )
    return _routed(events, gate)


def route_async(
    source: AsyncSource,
    classifier: Classifier,
    tools: Iterable[Tool],
    *,
    fallback: str,
    window: int = 80,
    hold_back: bool = True,
    every: int = 1,
) -> AsyncGenerator[Routed, None]:
    """`route` for `async for`. The classifier and the tools may be async.

    Cancelling closes the stream, and no further tool starts.
    """
    gate = AsyncToolGate(tools)
    events = moderate_async(
        source, classifier, fallback=fallback, window=window, hold_back=hold_back, every=every
    )
    return _routed_async(events, gate)


def _routed(
    events: Generator[Event | Stopped, None, None], gate: ToolGate
) -> Generator[Routed, None, None]:
    begun: dict[int, str] = {}
    with closing(events):
        for event in events:
            yield from gate.finish(event) if isinstance(event, Reply) else ()
            yield from _for_the_reader(event, begun)


async def _routed_async(
    events: AsyncGenerator[Event | Stopped, None], gate: AsyncToolGate
) -> AsyncGenerator[Routed, None]:
    begun: dict[int, str] = {}
    async with aclosing(events):
        async for event in events:
            results = await gate.finish(event) if isinstance(event, Reply) else []
            for routed in (*results, *_for_the_reader(event, begun)):
                yield routed


def _for_the_reader(event: Event | Stopped, begun: dict[int, str]) -> Iterator[Routed]:
    """`begun` collects the names of the calls so far."""
    match event:
        case Text():
            yield event
        case CallPiece():
            begun[event.index] = event.name
        case Reply():
            yield replace(event, tool_calls=[])
        case Stopped():
            for name in begun.values():
                yield CallResult(name, "incomplete", "Moderation stopped the stream.")
            yield event
