"""Send one stream down two paths: its text to the reader now, its calls to the gate at the end."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace

from harness.guards.moderation import Classifier, Stopped, moderate
from harness.guards.tools import CallResult, Tool, ToolGate
from harness.jobs.source import Source
from harness.wire.events import CallPiece, Event, Reply, Text

Routed = Text | CallResult | Reply | Stopped


def route(
    source: Source,
    classifier: Classifier,
    tools: Iterable[Tool],
    *,
    fallback: str,
    window: int = 80,
    hold_back: bool = False,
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


def _routed(
    events: Generator[Event | Stopped, None, None], gate: ToolGate
) -> Generator[Routed, None, None]:
    begun: dict[int, str] = {}
    with closing(events):
        for event in events:
            match event:
                case Text():
                    yield event
                case CallPiece():
                    begun[event.index] = event.name
                case Reply():
                    yield from gate.finish(event)
                    yield replace(event, tool_calls=[])
                case Stopped():
                    for name in begun.values():
                        yield CallResult(name, "incomplete", "Moderation stopped the stream.")
                    yield event
