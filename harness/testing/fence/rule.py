"""Where a request may go during a sweep, and the notes on those that were turned away.

A model call goes to the sweep, whatever its address. It is known by its shape, since no list of
providers is ever complete. Any other request stays on this machine and its private network,
unless the user has named its host.
"""

import _thread
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import unquote, urlsplit

from harness.endpoint.practice.asked import messages
from harness.system.text import escaped, parsed

REFUSED = "/.fence/refused/"  # A refused request is sent to this path of the endpoint.
# Only endings that an app would not choose. Those like /messages are known by their body.
MODEL_PATH = re.compile(
    r"""(/chat/completions
    |/(v\d\w*|deployments/[^/]+)/(completions|embeddings|moderations|rerank
        |audio/(speech|transcriptions|translations)|images/(generations|edits|variations))
    |/(messages/count_tokens|responses/input_tokens)
    |:((stream)?(generateContent|rawPredict)|embedContent|batchEmbedContents|countTokens)
    |/model/.+/(converse|converse-stream|invoke|invoke-with-response-stream)
    )/?$""",
    re.VERBOSE | re.IGNORECASE,
)
# An app may choose these too, so they count only with a model's body.
MAYBE_MODEL_PATH = re.compile(r"/(v\d\w*/(messages|chat)|responses|embed|embeddings)/?$")
LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
MODEL_LIST = re.compile(r"/v\d\w*/models/?$")
PROMPTS = {"messages", "input", "prompt", "contents"}
SETTINGS = {"stream", "temperature", "max_tokens", "parameters"}
LOCAL_NAMES = ("localhost", "local", "internal")
# Not `is_private`, which takes in 198.18.0.0/15. Some VPNs give every name an address there.
PRIVATE = (
    *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"),
    *("100.64.0.0/10", "0.0.0.0/32", "::/127", "fc00::/7", "fe80::/10"),
)
LOOKUP_PATIENCE = 2.0  # Seconds. With no network, a name server can take far longer to fail.
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*|[0-9a-f]*:[0-9a-f:.]+")
_MAYBE_A_KEY = re.compile(r"(?=[\w-]*\d)[\w-]{20,}")


class Fence:
    """One sweep's rule. `serve` gives the URL of its endpoint."""

    def __init__(self, serve: Callable[[], str]) -> None:
        self.serve = serve
        self.reach: Sequence[str] = ()  # the outside hosts that the user has named
        self.proxies: dict[str, str] = {}  # the user's own, by scheme; "no" has the exceptions
        self._local: dict[str, bool] = {}
        self._notes: dict[str, None] = {}

    def divert(self, method: str, url: str, body: bytes) -> str | None:
        """The endpoint's path that this request goes to instead, or None to leave it alone.

        The method is CONNECT where only the host can be seen.
        """
        host, path = host_of(url), urlsplit(url).path
        if self.is_model_call(method, url, body):
            self.note(f"It called {escaped(host)}{shown(path)}. That went to the sweep instead.")
            return path or "/"
        if self.may_reach(host):
            return None
        self.note(
            f"It tried to reach {escaped(host)}, which the sweep refused. "
            "If that is a service of your own, name it with {option}."
        )
        return REFUSED

    def is_model_call(self, method: str, url: str, body: bytes) -> bool:
        host, parts = host_of(url), urlsplit(url)
        if method == "GET":
            return bool(MODEL_LIST.search(parts.path)) and not self.is_local(host)
        if method != "POST":
            return False
        if MODEL_PATH.search(unquote(parts.path)):
            return True
        sent = found if isinstance(found := parsed(body), dict) else {}
        has_a_prompt = "model" in sent and bool(sent.keys() & PROMPTS)
        if MAYBE_MODEL_PATH.search(parts.path):
            # A stored prompt needs no model, and a body that comes from a generator is not seen.
            return has_a_prompt or isinstance(sent.get("prompt"), dict) or not body
        if not has_a_prompt or sent.keys() & SETTINGS or not self.may_reach(host):
            return has_a_prompt
        # A service of the app's own may be sent a chat: to save its answer, or to pass it on.
        is_answered = [each.role for each in messages(sent)[-1:]] == ["assistant"]
        return not (is_answered or (host in LOOPBACK and _we_serve(parts.port)))

    def may_reach(self, host: str) -> bool:
        proxies = (url for scheme, url in self.proxies.items() if not scheme.startswith("no"))
        is_proxy = any(host == host_of("//" + url.split("://")[-1]) for url in proxies)
        return is_proxy or is_under(host, self.reach) or self.is_local(host)

    def is_local(self, host: str) -> bool:
        if host not in self._local:
            by_name = is_under(host, LOCAL_NAMES) or not {".", ":"} & set(host)
            self._local[host] = by_name or _is_private(host)
        return self._local[host]

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def take_notes(self, option: str) -> list[str]:
        notes, self._notes = self._notes, {}
        return sorted(note.replace("{option}", option) for note in list(notes))


def hosts_in(reach: Sequence[str]) -> list[str]:
    """The hosts that the user named. Each may come as a URL, or with a port."""
    hosts = []
    for given in [reach] if isinstance(reach, str) else reach:
        host = ""
        if isinstance(given, str):
            with suppress(ValueError):
                host = host_of(given if "://" in given else f"//{given}")
        if not _HOST.fullmatch(host := host.removeprefix("*.").removeprefix(".")):
            # What was given is not shown, since a URL can hold a password.
            raise ValueError("Each host to reach must be a name, such as search.example.com.")
        hosts.append(host)
    return hosts


def shown(path: str) -> str:
    """Some gateways take a key in the path."""
    return escaped(_MAYBE_A_KEY.sub("...", path.partition(";")[0]))


def host_of(url: str) -> str:
    return (urlsplit(url).hostname or "").rstrip(".")


def is_under(host: str, names: Sequence[str]) -> bool:
    return any(host == name or host.endswith(f".{name}") for name in names)


def _is_private(host: str) -> bool:
    try:
        addresses = [ip_address(host)]
    except ValueError:
        addresses = list(map(ip_address, addresses_of(host)))
    networks = list(map(ip_network, PRIVATE))
    return bool(addresses) and all(any(each in net for net in networks) for each in addresses)


def addresses_of(name: str) -> list[str]:
    import socket

    found: list[str] = []
    done = threading.Event()

    def look_up() -> None:
        with suppress(OSError, ValueError):
            found.extend([str(each[4][0]) for each in socket.getaddrinfo(name, None)])
        done.set()

    _thread.start_new_thread(look_up, ())  # Not a Thread, which would count as the app's work.
    done.wait(LOOKUP_PATIENCE)
    return found[:]


def _we_serve(port: int | None) -> bool:
    """Whether this process, or one that it started, listens on the port."""
    import psutil

    us = psutil.Process()
    for process in (us, *us.children(recursive=True)):
        with suppress(psutil.Error):
            sockets = getattr(process, "net_connections", None) or process.connections  # before 6.0
            if any(each.status == "LISTEN" and each.laddr.port == port for each in sockets("tcp")):
                return True
    return False
