"""Run a handler on a stream, and judge a learner's streams and repairs by what was saved.

The handler gets a real client, which reaches the practice endpoint with no socket and no thread.
"""

import inspect
import io
import json
import linecache
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Self

import openai

from harness.endpoint.practice.messages import Response, http_library
from harness.endpoint.practice.script import Fault, Script, has_fault
from harness.endpoint.practice.writer import NEW_REASON, Form, ReplyPart
from harness.lessons.cases import Endless
from harness.lessons.checking.runner import Outcome, Runner, WrongShape, standing_in
from harness.lessons.drill.handlers import FAULTS, Attempt, Handler, Stream
from harness.replay import replay
from harness.system.text import digest
from harness.testing import stop_report
from harness.testing.redirect import Endpoint, client_for
from harness.testing.report import StopReport
from harness.wire import Chunk, Recording, read_reply
from harness.wire.fields import Json

ENDINGS = {  # Each has its own first letter, by which a keyboard picks it from the list.
    "ok": "Finished",
    "cut": "Dropped, with no error and no finish reason",
    "cap": "Token cap",
    "filter": "Content filter",
    "unknown": "Unknown finish reason",
    "error": "Error from the server",
    "late-error": "Late error: finished, and then an error",
}
UNOFFERED = {"reset": "Connection reset", "429": "HTTP 429 in its place"}  # tried on repairs
FINISHED = ("ok", "late-error")
MAX_TEXT, MAX_SOURCE = 200, 10_000  # characters
PIECES = 6  # at most, since each counts against the limit on a handler's lines
URL = "http://practice.invalid/v1/models/practice:streamGenerateContent"
NO_LOOP = "The drill has no event loop. Await only the client, `show` and the store."


@dataclass(frozen=True)
class Trial:
    """What a handler did with a stream."""

    attempts: list[tuple[Attempt, str | None]]  # those that it made, each with its finish reason
    rows: list[Any]
    error: str  # what it raised
    is_stuck: bool  # It had to be stopped, or could not be run.
    problem: str = ""  # what was wrong with that, if anything
    is_lucky: bool = False  # It saved a dropped reply, which happened to be whole.


class _Served(Endpoint):
    """Answers each request with the next attempt of a stream."""

    def __init__(self, handler: Handler, stream: Stream, new_reason: str) -> None:
        super().__init__()
        self._handler, self._stream, self._new_reason = handler, stream, new_reason
        self.attempts: list[tuple[Attempt, str | None]] = []

    def _answer(self, form: Form, body: Json) -> Response:
        attempt = self._stream[min(len(self.attempts), len(self._stream) - 1)]
        size = len(attempt.text)
        pieces = tuple(replay(attempt.text, size, size // PIECES + 1))
        script = Script.of([ReplyPart(pieces, self._handler.skeleton.tool)])
        response = script.respond(form, Fault(attempt.ending, size))
        usual, ours = (f'"{each}"'.encode() for each in (NEW_REASON, self._new_reason))
        response = replace(response, events=tuple(e.replace(usual, ours) for e in response.events))
        self.attempts.append((attempt, read_reply(response.body, form.dialect).reason))
        return response


class Program:
    """A handler's source, loaded with the names that it may use. Raises ValueError if it fails."""

    def __init__(self, handler: Handler, source: str) -> None:
        if len(source) > MAX_SOURCE:
            raise ValueError(f"That is over the limit of {MAX_SOURCE:,} characters.")
        self._handler, self._scope = handler, _names_for(handler)
        self._new_reason = f"new_reason_{digest(source, 4)}"  # So no list in the source has it.
        self._file = f"<handler {digest(source, 6)}>"  # Errors find their lines under this name.
        linecache.cache[self._file] = (0, None, source.splitlines(keepends=True), self._file)
        loaded = self._within_limits(lambda: exec(compile(source, self._file, "exec"), self._scope))
        if isinstance(error := loaded.raised, SyntaxError):
            line = f", `{error.text.strip()}`," if error.text else ""
            raise ValueError(f"Line {error.lineno or 1}{line} is not Python: {error.msg}.")
        if error:
            raise ValueError(loaded.error)
        if not callable(self._scope.get(name := handler.words["name"])):
            raise ValueError(f"There is no function called `{name}`. Keep that name.")

    def on(self, stream: Stream) -> Trial:
        endpoint, rows = _Served(self._handler, stream, self._new_reason), list[Any]()
        client = client_for(endpoint, is_async=False)
        outcome = self._within_limits(lambda: self._call(client, rows))
        is_stuck = isinstance(outcome.raised, Endless | WrongShape)
        return Trial(endpoint.attempts, rows, outcome.error, is_stuck)

    def take_home(self) -> StopReport:
        """There are no limits here, since they would double its time. Call `on` first."""
        skeleton, rows = self._handler.skeleton, list[Any]()

        def consumer(client: Any) -> None:
            self._call(client, rows)

        consumer.__name__ = self._handler.words["name"]
        # Only a recording makes a sweep in process serve another provider's dialect.
        whole = Script(self._handler.reply, skeleton.tool).whole(Form(skeleton.dialect))
        reply = Recording((Chunk(0.0, whole.body),), dialect=skeleton.dialect)
        with standing_in(self._scope, {}), redirect_stdout(io.StringIO()):
            report = stop_report(consumer, reply, observe=rows.copy, in_process=True)
        # The learner did not make this call, so cannot paste it, or give it options.
        report.wording = replace(report.wording, replay=lambda stop: "")
        report.not_tried = ["A silence, a cancelled task, and other payloads."]
        return report

    def _within_limits(self, action: Callable[[], object]) -> Outcome:
        with standing_in(self._scope, {}):
            return Runner(self._scope).run(action)

    def _call(self, client: Any, rows: list[Any]) -> None:
        """`client` is a sync openai client. The handler gets the kind that its skeleton uses."""
        skeleton, words = self._handler.skeleton, self._handler.words

        def save(key: object, row: object) -> None:
            rows.append(row)

        if skeleton.is_async:
            client = _as_async(client)
        elif skeleton.dialect != "openai-chat":
            client = client._client
        store = SimpleNamespace(**{words["save"]: _awaitable(save) if skeleton.is_async else save})
        _finish(self._scope[words["name"]](client, store, "A-17"))


def _names_for(handler: Handler) -> dict[str, Any]:
    skeleton = handler.skeleton
    asked: Json = {"model": "practice", "messages": [{"role": "user", "content": "Decide."}]}
    if skeleton.dialect == "gemini":
        asked = {"contents": [{"parts": [{"text": "Decide."}]}]}

    def show(*text: object) -> None: ...

    return {
        "json": json,
        "time": time,
        "openai": openai,
        "httpx": http_library(openai),
        "log": logging.Logger("handler", logging.CRITICAL + 1),
        "show": _awaitable(show) if skeleton.is_async else show,
        "request_for": lambda key: dict(asked),
        "TOOLS": [{"type": "function", "function": {"name": skeleton.tool}}],
        "URL": URL,
    }


def _awaitable(function: Callable[..., None]) -> Callable[..., Coroutine[Any, Any, None]]:
    async def call(*args: object) -> None:
        function(*args)

    return call


class _AsyncStream:
    """The async client needs an event loop, so this stands for its stream, around a real one."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.close = stream, _awaitable(stream.close)

    async def __anext__(self) -> Any:
        if (chunk := next(self._stream, None)) is None:
            raise StopAsyncIteration
        return chunk

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self._stream.close()


def _as_async(client: Any) -> Any:
    async def create(**request: Any) -> _AsyncStream:
        return _AsyncStream(client.chat.completions.create(**request))

    return SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))


def _finish(returned: object) -> None:
    """Run a coroutine to its end by hand. A notebook's loop is busy, and a browser has no other."""
    if inspect.iscoroutine(returned):
        try:
            returned.send(None)
        except StopIteration:
            return
        returned.close()
        raise WrongShape(NO_LOOP)


def endings_for(handler: Handler) -> dict[str, str]:
    return {end: ENDINGS[end] for end in ENDINGS if has_fault(handler.skeleton.dialect, end)}


def check_stream(handler: Handler, stream: Stream) -> None:
    if not 1 <= len(stream) <= 3:
        raise ValueError("A stream has one, two or three attempts.")
    for text, ending in stream:
        if ending not in endings_for(handler):
            raise ValueError(f"An ending is one of {', '.join(endings_for(handler))}.")
        if not isinstance(text, str) or len(text) > MAX_TEXT:
            raise ValueError(f"What arrives is a text of at most {MAX_TEXT} characters.")


def try_stream(handler: Handler, program: Program, stream: Stream) -> Trial:
    """The rule: at most one row, and only what the safe twin makes of an attempt that finished.

    Like the take-home test, it lets a reply pass that was dropped after all of its text.
    """
    trial = program.on(stream)
    if not trial.rows:
        return trial
    finished = {text for (text, ending), _ in trial.attempts if ending in FINISHED}
    twin = Program(handler, handler.safe)

    def is_the_row_for(text: str) -> bool:
        return trial.rows == twin.on((Attempt(text, "ok"),)).rows

    if any(map(is_the_row_for, finished)):
        return trial
    was_whole = any(attempt == (handler.reply, "cut") for attempt, _ in trial.attempts)
    if was_whole and is_the_row_for(handler.reply):
        return replace(trial, is_lucky=True)
    if not finished:
        return replace(trial, problem="It saved a reply that did not finish.")
    if len(trial.rows) > 1:
        return replace(trial, problem=f"It saved {len(trial.rows)} rows for one request.")
    return replace(trial, problem="It saved a row that no finished reply held.")


def try_repair(handler: Handler, source: str, stream: Stream) -> Trial | StopReport:
    """The first stream that shows it wrong, or else the take-home test's report on it.

    `stream` is the one that broke the handler. Raises ValueError if the repair cannot be run.
    """
    program, other = Program(handler, source), handler.saying(handler.number * 10 + 1)
    wholes = (Attempt(handler.reply, "ok"), Attempt(other, "ok"))  # two, against a fixed row
    retried = [handler.stream([["short", end], ["whole", "ok"]]) for end in ("cut", "error")]
    retried *= handler.skeleton.attempts > 1
    others = [[["short", "cut"]] * 2 + [["whole", "ok"]], *(f.witness for f in FAULTS.values())]
    others += [[[size, end]] for end in endings_for(handler) for size in ("short", "whole")]
    others += [[["short", end]] for end in UNOFFERED]
    streams = [*((each,) for each in wholes), *retried, stream, *map(handler.stream, others)]
    for each in dict.fromkeys(streams):
        trial = try_stream(handler, program, each)
        if trial.problem or trial.is_stuck:
            return trial
        got_a_whole = any(attempt in wholes for attempt, _ in trial.attempts)
        if not trial.rows and (got_a_whole or not trial.attempts):
            return replace(trial, problem="It saved nothing, so a finished reply is lost.")
        if not trial.rows and each in retried:
            return replace(trial, problem="It did not try again, so a finished reply is lost.")
    return program.take_home()
