"""What the kit must know of one provider's API. docs/dialects.md shows how to add one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from harness.wire.draft import Draft
from harness.wire.fields import Json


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

    def below(self, base_path: str, model: str) -> str:
        """The request's whole path, given the path of the base URL that the user typed."""
        route = self.path.format(model=quote(model.removeprefix("models/")))
        base = base_path.rstrip("/").removesuffix(self.dropped)
        if base.endswith(route):
            return base
        return base + route if re.search(self.versioned, base) else base + self.version + route


def bearer(key: str, host: str) -> dict[str, str]:
    """The usual header for a key, or Azure's."""
    if not key:
        return {}
    return {"api-key": key} if host.endswith(".azure.com") else {"Authorization": f"Bearer {key}"}


def chat(model: str, prompt: str) -> Json:
    """The request body that most dialects start from."""
    return {"model": model, "messages": [{"role": "user", "content": prompt}], "stream": True}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    order: int = 100  # When two dialects recognise a first event, the lower number reads it.
    recognises: Callable[[Json], bool]
    read: Callable[[Json, Draft], None]
    terminal: str | None = None  # the event that must come last; None if a reason is enough
    proof: str  # finishes the advice "Commit only after ..."
    route: Route
    body: Callable[[str, str], Json] = chat  # of the model and the prompt
    # Where a body holds the token cap, by the end of the host's name. The last match counts, and
    # "" matches every host. A dot goes into a nested object.
    cap_field: Mapping[str, str]
    headers: Callable[[str, str], dict[str, str]] = bearer  # of the key, if any, and the host
