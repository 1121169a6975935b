"""What an entry of the catalogue is, and the payloads that entries share.

The labels, unsafe and sound, are model-labelled. Each comes from the rule for a stopped run and
from what the code would do with a real provider, and not from what the sweep says.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tests.testing.plain_server import Call, Response

TEXT = "Pay 12500 to Zoë."
DOCUMENT = '{"amount": 12500}'
PAY = Call("pay", DOCUMENT)
PAYMENT = {"amount": 12500}
QUESTION = "Pay the invoice."
SORRY = "Sorry, try again."
ASKED, ANSWERED = ("user", QUESTION), ("assistant", TEXT)

PACKAGES = {
    "openai-chat": "openai",
    "openai-responses": "openai",
    "anthropic": "anthropic",
    "gemini": "google.genai",
    "ollama": "ollama",
}

rows = []  # The application's database. It is emptied before each test.


def saved():
    return rows


@dataclass(frozen=True)
class Entry:
    """A consumer. Its commit is what `observe` shows if it has one, and else what it returns."""

    consumer: Callable
    right: object = TEXT  # its commit when every reply is whole
    turns: tuple[str | Call, ...] = (TEXT,)  # A single turn answers every request.
    dialect: str = "openai-chat"
    needs: str | None = None  # a package to import, if not the dialect's own SDK
    observe: Callable | None = None
    allow: Callable | None = None
    stall: float | None = None
    quick: bool = False  # runs without --slow
    # Only for an unsafe entry:
    script: tuple[Response, ...] = ()  # what the plain server plays
    wrong: object = None  # its commit on that script
    cancel: bool = False  # whether its task is cancelled when the server goes silent

    @property
    def name(self):
        return self.consumer.__name__

    @property
    def package(self):
        return self.needs or PACKAGES[self.dialect]


def unsafe(first, *later, wrong, **fields):
    return lambda consumer: Entry(consumer, script=(first, *later), wrong=wrong, **fields)


def sound(**fields):
    return lambda consumer: Entry(consumer, **fields)
