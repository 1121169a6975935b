"""The variables that bring another program, or a library in C, to the fence."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.testing.fence.hooks.sitecustomize import VARIABLE, Hooks
from harness.testing.fence.rule import LOCAL_NAMES, PRIVATE

HOOKS = Path(__file__).parent / "hooks"
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy")
EXCEPTIONS = ("no_proxy", "no_grpc_proxy")


def proxies_in(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's own proxies, by scheme. As in curl, a name in lower case wins."""
    found = {name: environ.get(name) or environ.get(name.upper()) for name in PROXIES + EXCEPTIONS}
    return {name.removesuffix("_proxy"): value for name, value in found.items() if value}


def fenced_environment(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    # The endpoint applies the user's NO_PROXY itself, to what it passes on.
    proxies = _proxy_variables(url, url.removeprefix("http://"))
    preload = f"--require {json.dumps(str(HOOKS / 'preload.cjs'), ensure_ascii=False)}"
    return {
        **environ,
        **proxies,
        VARIABLE: url,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(HOOKS), environ.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"{preload} {environ.get('NODE_OPTIONS', '')}".strip(),
    }


def point_native_code(url: str, reach: Sequence[str]) -> None:
    """Give gRPC, libcurl and their like the endpoint as a proxy. With no URL, undo that.

    A client may outlive the sweep, and keep its proxy. So this leaves out the hosts that it may
    reach, and `os.environ`, which the hooked clients read.
    """
    direct = ",".join([*LOCAL_NAMES, "127.0.0.1", "::1", *PRIVATE, *reach])
    for name, ours in _proxy_variables(url, direct).items():
        if (value := ours if url else os.environ.get(name)) is None:
            os.unsetenv(name)
        else:
            os.putenv(name, value)


def hook_children(
    hooks: Hooks, subprocess: Any, change: Callable[[Mapping[str, str]], Mapping[str, str]]
) -> None:
    real = subprocess.Popen._execute_child

    def start(process: Any, *given: Any) -> None:
        before, env, after = given[:6], given[6], given[7:]  # the same place on every system
        real(process, *before, change(os.environ if env is None else env), *after)

    hooks.wrap(subprocess.Popen, "_execute_child", start)


def _proxy_variables(url: str, direct: str) -> dict[str, str]:
    lower = dict.fromkeys(PROXIES, url) | dict.fromkeys(EXCEPTIONS, direct)
    upper = {name.upper(): value for name, value in lower.items()}
    return upper if os.name == "nt" else lower | upper  # Windows has one name for the two.
