"""Run the user's code against one fault at a time, and see what it committed."""

import asyncio
import copy
import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.endpoint.practice.faults import OK, Fault
from harness.endpoint.practice.response import Response
from harness.endpoint.practice.routes import route
from harness.endpoint.practice.script import Script
from harness.endpoint.practice.server import Server
from harness.endpoint.practice.writer import Form
from harness.wire.dialects import DIALECTS
from harness.wire.fields import Json

MAX_ATTEMPTS = 100  # After these, the whole reply is served, to let an endless retry loop out.


@dataclass(frozen=True)
class Run:
    """What one call of the consumer did. None means that nothing was committed that way."""

    forms: list[Form]  # one for each request that it made
    returned: Any
    written: Any
    raised: BaseException | None


class ConsumerRunner:
    """Serves the script on loopback until `stack` closes, and runs the consumer against it."""

    def __init__(
        self,
        stack: ExitStack,
        consumer: Callable[[str], object],
        script: Script,
        dialect: str,
        observe: Callable[[], object] | None,
    ) -> None:
        self._consumer, self.script, self._observe = consumer, script, observe
        self._fault, self._forms = OK, list[Form]()
        stack.enter_context(_without_proxies())
        server = stack.enter_context(Server(partial(route, answer=self._answer, default=dialect)))
        self._finish = stack.enter_context(_awaiting())
        self.base_url = server.url + DIALECTS[dialect].route.sdk_base
        self._look()  # If observe clears what it reports, this clears what was there before.
        self._blank = self._look()

    def run(self, fault: Fault) -> Run:
        self._fault, self._forms = fault, []
        returned = raised = None
        before = self._look()
        try:
            returned = self._finish(self._consumer(self.base_url))
        except (Exception, SystemExit) as error:
            raised = error
        return Run(self._forms, _snapshot(returned), _added(before, self._look()), raised)

    def observer_clears(self) -> bool:
        """Whether `observe` empties the store as it reads it. Ask only after a run has written."""
        return same(self._look(), self._blank)

    def _look(self) -> Any:
        return _snapshot(self._finish(self._observe())) if self._observe else None

    def _answer(self, form: Form, body: Json) -> Response:
        self._forms.append(form)
        return self.script.respond(form, self._fault if len(self._forms) <= MAX_ATTEMPTS else OK)


def same(one: Any, other: Any) -> bool:
    """`==`, except that objects with no `==` of their own are compared by their attributes."""
    kind = type(one)
    by_identity = not any("__eq__" in vars(base) for base in kind.__mro__[:-1])
    if by_identity and kind is type(other) and hasattr(one, "__dict__"):
        one, other = vars(one), vars(other)
    try:
        return bool(one == other)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Commits are compared with ==, and a {kind.__name__} cannot be ({error}). "
            "Give plain data, such as a dict or a list."
        ) from None


def _snapshot(value: Any) -> Any:
    """A copy. The consumer may reuse one list in every run, and that always equals itself."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):  # such as a list of sqlite3.Row
        return copy.copy(value) if isinstance(value, list | dict) else value


def _added(before: Any, after: Any) -> Any:
    """What a run added to a list or a text, or else the new state, or None if nothing changed."""
    if same(before, after):
        return None
    comparable = type(before) is type(after) and isinstance(after, list | tuple | str | bytes)
    return after[len(before) :] if comparable and after[: len(before)] == before else after


@contextmanager
def _without_proxies() -> Iterator[None]:
    """SDKs send even a loopback request to HTTP_PROXY, which cannot reach it."""
    saved = {name: os.environ.get(name) for name in ("no_proxy", "NO_PROXY")}
    hosts = saved["no_proxy"] or saved["NO_PROXY"] or ""
    if hosts != "*":
        os.environ.update(dict.fromkeys(saved, f"{hosts},127.0.0.1".lstrip(",")))
    try:
        yield
    finally:
        for name, value in saved.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _awaiting() -> Iterator[Callable[[object], object]]:
    """Give a function that awaits a result if need be.

    All runs share one event loop, so a consumer may keep its client. If the caller is already in
    a loop, as a notebook's cell is, ours runs on another thread.
    """
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    context = copy_context()
    tasks: set[asyncio.Task[Any]] = set()

    async def wait(result: Awaitable[object]) -> object:
        task = asyncio.current_task()
        assert task is not None
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        return await result

    with futures.ThreadPoolExecutor(1) as thread:

        def where_no_loop_runs(job: Callable[[], object]) -> object:
            if not _in_a_loop():
                return job()
            future = thread.submit(job)
            while not future.done():  # In short waits: an interrupt cannot end one on Windows.
                futures.wait([future], 0.1)
            return future.result()

        def finish(result: object) -> object:
            if not inspect.isawaitable(result):
                return result
            return where_no_loop_runs(lambda: runner.run(wait(result), context=context))

        try:
            yield finish
        finally:
            for task in tasks.copy():  # One is left only if the user interrupted it.
                task.get_loop().call_soon_threadsafe(task.cancel)
            where_no_loop_runs(runner.close)


def _in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
