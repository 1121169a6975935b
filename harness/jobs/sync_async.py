"""Write a piece of logic once, and run it from sync or from async code.

The logic is a generator. Where it needs one of the user's functions, it yields the call, and gets
back what that returned or raised. `run` makes each call, and `run_async` also awaits it.

asyncio is imported only where it is used, since it loads ssl and subprocess.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from inspect import isasyncgen, isasyncgenfunction, isawaitable, iscoroutine, iscoroutinefunction
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
Steps = Generator[Callable[[], Any], Any, T]


def run(steps: Steps[T], remedy: str, *, allow_futures: bool = False) -> T:
    """`remedy` is said if a call needs awaiting. A future may not: its work has been started."""
    value: Any = None
    resume: Callable[[Any], Callable[[], Any]] = steps.send
    with closing(steps):
        while True:
            try:
                call = resume(value)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            try:
                resume, value = steps.send, call()
            except Exception as error:
                resume, value = steps.throw, error
            if not (allow_futures and hasattr(value, "add_done_callback")):
                refuse_async_value(value, remedy)


async def run_async(steps: Steps[T]) -> T:
    value: Any = None
    resume: Callable[[Any], Callable[[], Any]] = steps.send
    with closing(steps):
        while True:
            try:
                call = resume(value)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            await let_a_cancel_in()
            try:
                resume, value = steps.send, await awaited(call())
            except Exception as error:
                resume, value = steps.throw, error


async def let_a_cancel_in() -> None:
    """A task hears that it was cancelled only when it next waits, and it may have no need to."""
    import asyncio

    await asyncio.sleep(0)


async def awaited(value: Any) -> Any:
    return await value if isawaitable(value) else value


def refuse_async_function(name: str, function: object, remedy: str) -> None:
    candidates = (function, type(function).__call__)
    if any(iscoroutinefunction(it) or isasyncgenfunction(it) for it in candidates):
        raise _never_awaited(name, remedy)


def refuse_async_value(value: object, remedy: str) -> None:
    """For what only a call shows, as with `lambda text: my_async_function(text)`."""
    if isawaitable(value) or isasyncgen(value):
        refuse(value, remedy)


def refuse(value: object, remedy: str) -> NoReturn:
    for held in filter(iscoroutine, (value, *getattr(value, "__dict__", {}).values())):
        held.close()  # It will never run, and we say so more clearly than Python's warning.
    raise _never_awaited(getattr(value, "__qualname__", type(value).__name__), remedy)


def _never_awaited(name: str, remedy: str) -> TypeError:
    return TypeError(f"{name} is async, and nothing here would await it. {remedy}")
