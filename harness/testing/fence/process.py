"""Hold this process, and those that it starts, to the fences of the sweeps that are running."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from harness.testing.fence.hooks.sitecustomize import VARIABLE, Hooks
from harness.testing.fence.programs import fenced_environment, point_native_code
from harness.testing.fence.rule import REFUSED, Fence, host_of

WHOSE = (
    "A thread made a request while several sweeps ran. It was refused, since it could belong to "
    "any of them. Run the sweeps one after another."
)
serving: set[str] = set()  # the URLs of the sweeps' endpoints
_running: dict[Fence, str] = {}  # each with its endpoint's URL, if that was serving at the start
_between: list[Fence] = []  # that of redirect_sdks, once it has been called
_ours: ContextVar[Fence | None] = ContextVar("ours", default=None)
_lock = threading.Lock()


@contextmanager
def held_to(fence: Fence, url: str) -> Iterator[None]:
    outer = _ours.get()
    with _changing():
        _running[fence] = url
    try:
        _ours.set(fence)
        yield
    finally:
        _ours.set(outer)
        with _changing():
            del _running[fence]


def hold_between_sweeps(fence: Fence) -> None:
    """From now on, divert each model call to an outside host: an app may call as it is imported.

    All else is left alone between sweeps, since other tests need their mocks and their network.
    """
    with _changing():
        _between[:] = [fence]


@contextmanager
def _changing() -> Iterator[None]:
    with _lock:
        if not (_running or _between):
            _hooks.install()
        yield
        served = [(url, fence.reach) for fence, url in _running.items() if url]
        point_native_code(*served[-1] if served else ())
        if not (_running or _between):
            _hooks.remove()


def _fences() -> list[Fence]:
    """Those that the caller may belong to. A task inherits its sweep, but a thread does not."""
    running = list(_running)
    return [ours] if (ours := _ours.get()) and ours in running else running


def _divert(method: str, url: str, body: bytes) -> str | None:
    if "/".join(url.split("/", 3)[:3]) in serving:
        return None
    match _fences(), _between:
        case [fence], _:
            path = fence.divert(method, url, body)
            return path and fence.serve() + path
        case [], [fence]:
            if fence.is_model_call(method, url, body) and not fence.is_local(host_of(url)):
                return f"{fence.serve()}/chat/completions"
        case [first, *_] as fences, _:
            may_reach = any(each.may_reach(host_of(url)) for each in fences)
            if first.is_model_call(method, url, body) or not may_reach:
                for each in fences:
                    each.note(WHOSE)
                return first.serve() + REFUSED
    return None


def _hook_children(subprocess: Any) -> None:
    real = subprocess.Popen._execute_child

    def start(process: Any, *given: Any) -> None:
        before, env, after = given[:6], given[6], given[7:]  # the same place on every system
        if (fences := _fences()) and (env or {}).get(VARIABLE) not in serving:
            env = fenced_environment(fences[-1].serve(), os.environ if env is None else env)
        real(process, *before, env, *after)

    _hooks.wrap(subprocess.Popen, "_execute_child", start)


_hooks = Hooks(_divert)
_hooks.libraries["subprocess"] = _hook_children
