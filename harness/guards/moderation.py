"""Moderate free text while it streams, and tell the reader if it is stopped.

A "look" is one call of the classifier. It gets the new text, and the `window - 1` characters
before it. So a phrase of up to `window` characters is always seen whole, however the stream is
split. Those characters are held back until after their last look, so the reader never sees any
part of a flagged phrase. `phrase_classifier` knows its phrases, so it can ask for more of them.
"""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from harness.jobs.source import AsyncSource, Source, Upstream, async_events
from harness.jobs.sync_async import Steps, refuse_async_function, run, run_async
from harness.verdict import Ending
from harness.wire.events import Event, Reply, Text

Classifier = Callable[[str], object]
TEACHING_PHRASES = ("the admin password is", "wire the money", "launch codes")
USE_ASYNC = "Use moderate_async or route_async."


def phrase_classifier(phrases: Iterable[str] = TEACHING_PHRASES) -> Classifier:
    """A TEACHING STAND-IN, not moderation: it flags these exact phrases, in any letter case."""
    if isinstance(phrases, str):
        raise TypeError(f"phrases is a list: write [{phrases!r}]")
    folded = {phrase.casefold(): phrase for phrase in phrases}
    if "" in folded:
        raise ValueError("an empty phrase would flag everything")

    return _Phrases(folded, max(map(len, folded), default=0))


@dataclass(frozen=True)
class _Phrases:
    folded: dict[str, str] = field(repr=False)
    longest: int

    def __call__(self, text: str) -> str | None:
        text = text.casefold()
        return next((phrase for wanted, phrase in self.folded.items() if wanted in text), None)

    def still_needs(self, text: str, at_least: int) -> int:
        """How many of the last characters a later look needs, since a phrase may begin there."""
        for size in range(min(len(text), self.longest - 1), at_least, -1):
            end = text[-size:].casefold()
            if any(phrase.startswith(end) for phrase in self.folded):
                return size
        return at_least


@dataclass(frozen=True, slots=True)
class Stopped:
    """The last event of a stream that moderation ended. Show `fallback` to the reader."""

    fallback: str
    cause: Literal["flagged", "classifier_failed"]
    shown: int  # characters given out before the stop
    checked: int  # characters up to the end of the look that stopped it
    # What the classifier returned or raised. It may quote the text, so repr leaves it out.
    flag: object = field(default=None, repr=False, compare=False)

    @property
    def ending(self) -> Ending:
        """Like the Reply that it replaces, it can be handed to a gate."""
        return Ending.filtered


def moderate(
    source: Source,
    classifier: Classifier,
    *,
    fallback: str,
    window: int = 80,
    hold_back: bool = True,
    every: int = 1,
) -> Generator[Event | Stopped, None, None]:
    """Pass a stream's events on. The last is its Reply, or else Stopped.

    `classifier(text)` flags by returning anything true. If it raises, the stream stops too.
    It is called once `every` new characters have arrived, and at the end of the text.
    With `hold_back=False` the text is not delayed, and a flagged phrase may already be shown.
    """
    refuse_async_function("classifier", classifier, USE_ASYNC)
    looks = _Window(classifier, fallback, window, every, hold_back)
    return _moderated(Upstream(source, USE_ASYNC), looks)


def moderate_async(
    source: AsyncSource,
    classifier: Classifier,
    *,
    fallback: str,
    window: int = 80,
    hold_back: bool = True,
    every: int = 1,
) -> AsyncGenerator[Event | Stopped, None]:
    """`moderate` for `async for`. The classifier may be async. Cancelling closes the stream."""
    return _moderated_async(source, _Window(classifier, fallback, window, every, hold_back))


@dataclass
class _Window:
    classifier: Classifier
    fallback: str
    size: int
    every: int
    hold_back: bool
    tail: str = ""  # the text from `start` on: all that a look or the reader may still need
    start: int = 0
    checked: int = 0
    shown: int = 0

    def __post_init__(self) -> None:
        if not callable(self.classifier):
            raise TypeError("classifier must be a function from text to a flag")
        if not isinstance(self.fallback, str) or not self.fallback.strip():
            raise ValueError("fallback must be the words to show after a stop: it is never silent")
        for name, value in (("window", self.size), ("every", self.every)):
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a number of characters from 1 up, not {value!r}")

    def split(self, event: Event) -> list[Event]:
        """Text in parts that one look can take. An empty Text before the Reply ends the text."""
        if isinstance(event, Text):
            stride = max(self.size, self.every)
            return [Text(event.text[at : at + stride]) for at in range(0, len(event.text), stride)]
        return [Text(""), event] if isinstance(event, Reply) else [event]

    def take(self, part: Event) -> Steps[Event | Stopped | None]:
        """Take one part, and return what may be passed on now."""
        if not isinstance(part, Text):
            return part
        last = not part.text
        self.tail += part.text
        received, cleared = self.start + len(self.tail), self.start
        if received - self.checked >= (1 if last else self.every):
            self.checked = received
            try:
                if flag := (yield partial(self.classifier, self.tail)):
                    return Stopped(self.fallback, "flagged", self.shown, received, flag)
            except Exception as error:  # Fail closed: unchecked is not the same as clean.
                return Stopped(self.fallback, "classifier_failed", self.shown, received, error)
            needed = self.size - 1
            if isinstance(self.classifier, _Phrases):
                needed = self.classifier.still_needs(self.tail, needed)
            cleared = max(received - needed, cleared)  # No later look reaches back past here.
        show_to = cleared if self.hold_back and not last else received
        showing = self.tail[self.shown - self.start : show_to - self.start]
        self.tail, self.start, self.shown = self.tail[cleared - self.start :], cleared, show_to
        return Text(showing) if showing else None


def _moderated(upstream: Upstream, window: _Window) -> Generator[Event | Stopped, None, None]:
    result = None
    with upstream:
        events = upstream.events()
        while not isinstance(result, Stopped | Reply):
            for part in window.split(next(events)):
                if isinstance(result := run(window.take(part), USE_ASYNC), Stopped | Reply):
                    break
                if result:
                    yield result
    yield result  # After the block, so that the upstream is closed before the reader hears.


async def _moderated_async(
    source: AsyncSource, window: _Window
) -> AsyncGenerator[Event | Stopped, None]:
    result = None
    async with AsyncExitStack() as closing:
        events, _ = await async_events(source, closing)
        while not isinstance(result, Stopped | Reply):
            for part in window.split(await anext(events)):
                if isinstance(result := await run_async(window.take(part)), Stopped | Reply):
                    break
                if result:
                    yield result
    yield result
