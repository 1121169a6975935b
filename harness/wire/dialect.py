"""What the kit must know of one provider's API. examples/dialect/ shows how to add one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qs, quote

from harness.wire.draft import Draft
from harness.wire.fields import Json

AZURE_DOMAINS = (".azure.com", ".azure.us", ".azure.cn")
# Not every host in those domains: some are rented machines, which run any server.
AZURE_OPENAI = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")


@dataclass(frozen=True)
class Route:
    """Where a request for a streamed reply goes."""

    version: str  # the start of the path, which a base URL may leave out
    path: str  # the rest of it, which may hold {model}
    served: tuple[str, ...]  # the practice endpoint answers a path that ends in one of these
    query: str = ""
    versioned: str = r"/(api|v\d\w*)$"  # a base URL whose path matches has a version already
    dropped: str = ""  # an end of the base URL that belongs to another API on the same server
    sdk_base: str = ""  # what the provider's SDK expects at the end of its base URL
    azure: str | None = None  # if Azure serves it: what follows /openai, under an `api-version`

    def below(self, url: SplitResult, model: str) -> str:
        """The request's whole path, given the base URL that the user typed."""
        model = quote(model.removeprefix("models/"))
        route, base = self.path.format(model=model), url.path.rstrip("/").removesuffix(self.dropped)
        if base.endswith((route, *self.served)):
            return base
        is_bare = base in ("", "/openai") and AZURE_OPENAI.search(url.hostname or "")
        if is_bare and self.azure is not None:
            dated = "api-version" in parse_qs(url.query)
            return "/openai" + (self.azure.format(model=model) if dated else self.version) + route
        return base + route if re.search(self.versioned, base) else base + self.version + route


def bearer(key: str, host: str) -> dict[str, str]:
    """The usual header for a key, or Azure's."""
    if not key:
        return {}
    return {"api-key": key} if host.endswith(AZURE_DOMAINS) else {"Authorization": f"Bearer {key}"}


def chat(model: str, prompt: str) -> Json:
    """The request body that most dialects start from."""
    return {"model": model, "messages": [{"role": "user", "content": prompt}], "stream": True}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    order: int = 100  # When two dialects recognise a first event, the lower number reads it.
    recognises: Callable[[Json], bool]
    read: Callable[[Json, Draft], None]
    finish: Callable[[Draft], None] = lambda draft: None  # for what only the whole body shows
    terminal: str | None = None  # the event that must come last; None if a reason is enough
    proof: str  # finishes the advice "Commit only after ..."
    route: Route
    body: Callable[[str, str], Json] = chat  # of the model and the prompt
    # The bodies for other served paths, which a user asks for by giving the whole URL.
    other_bodies: Mapping[str, Callable[[str, str], Json]] = field(default_factory=dict)
    # Where a body holds the token cap, by the end of the host's name. The last match counts, and
    # "" matches every host. A dot goes into a nested object.
    cap_field: Mapping[str, str]
    # What a capped request adds, if its stream has token counts only on request. By host too.
    asks_for_usage: Mapping[str, Json] = field(default_factory=lambda: {"": {}})
    # Where a body may hold the JSON schema that the reply must fit. We ask in the first of them.
    schema_fields: tuple[str, ...] = ()
    beside_schema: Json = field(default_factory=dict)  # what such a request must also say
    headers: Callable[[str, str], dict[str, str]] = bearer  # of the key, if any, and the host
