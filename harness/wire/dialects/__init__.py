"""One module for each dialect. Each says the same four things, listed in `Dialect`."""

from typing import Protocol

from harness.verdict import Ending
from harness.wire.dialects import anthropic, gemini, ollama, openai_chat, openai_responses
from harness.wire.draft import Draft
from harness.wire.fields import Json


class Dialect(Protocol):
    REASONS: dict[str, Ending]  # any other reason is `unknown`
    TERMINAL: str | None  # the event that must come last; None if a reason is enough

    def recognises(self, event: Json) -> bool: ...

    def read(self, event: Json, draft: Draft) -> None: ...


DIALECTS: dict[str, Dialect] = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
}


def check_dialect(name: str | None) -> None:
    if name is not None and not (isinstance(name, str) and name in DIALECTS):
        raise ValueError(f"{name!r} is not a dialect: use one of {', '.join(DIALECTS)}.")


def detect(event: Json) -> str | None:
    return next((name for name, dialect in DIALECTS.items() if dialect.recognises(event)), None)
