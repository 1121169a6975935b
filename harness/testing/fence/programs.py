"""The variables that bring another program, or a library in C, to the fence."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.testing.fence.hooks.sitecustomize import OWN_PROXIES, VARIABLE
from harness.testing.fence.rule import LOCAL_NAMES, PRIVATE

HOOKS = Path(__file__).parent / "hooks"
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy")
EXCEPTIONS = ("no_proxy", "no_grpc_proxy")


def proxies_in(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's own proxies, by scheme. As in curl, a name in lower case wins."""
    found = {name: environ.get(name) or environ.get(name.upper()) for name in PROXIES + EXCEPTIONS}
    return {name.removesuffix("_proxy"): value for name, value in found.items() if value}


def fenced_environment(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    preload = f"--require {json.dumps(str(HOOKS / 'preload.cjs'), ensure_ascii=False)}"
    return {
        **environ,
        # The user's NO_PROXY would open a hole. The endpoint applies it to what it passes on.
        **_proxy_variables(url, url.removeprefix("http://")),
        VARIABLE: url,
        OWN_PROXIES: json.dumps(proxies_in(environ)),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(HOOKS), environ.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"{preload} {environ.get('NODE_OPTIONS', '')}".strip(),
    }


def point_native_code(url: str = "", reach: Sequence[str] = ()) -> None:
    """Give gRPC, libcurl and their like the endpoint as a proxy. With no URL, undo that.

    A client may outlive the sweep, and keep its proxy. So this leaves out the hosts that it may
    reach, and does not change `os.environ`, which Python's clients read.
    """
    direct = ",".join([*LOCAL_NAMES, "127.0.0.1", "::1", *PRIVATE, *reach])
    for name, ours in _proxy_variables(url, direct).items():
        if (value := ours if url else os.environ.get(name)) is None:
            os.unsetenv(name)
        else:
            os.putenv(name, value)


def _proxy_variables(url: str, direct: str) -> dict[str, str]:
    lower = dict.fromkeys(PROXIES, url) | dict.fromkeys(EXCEPTIONS, direct)
    upper = {name.upper(): value for name, value in lower.items()}
    return upper if os.name == "nt" else lower | upper  # Windows has one name for the two.
