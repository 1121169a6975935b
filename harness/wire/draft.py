"""The reply so far. A dialect's module writes to it, and the reader takes events from it."""

from dataclasses import dataclass

from harness.verdict import Ending
from harness.wire.events import CallPiece, Event, Text, ToolCall
from harness.wire.fields import BadStream

MAX_NAME = 1024


class Pieces:
    """Text in pieces. JSON escapes an emoji as two surrogates, and an event can end between."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.held = ""

    def add(self, piece: str) -> str:
        """Keep a piece, and return it. If it ends in half an emoji, that half is held back."""
        if self.held or not piece.isascii():
            piece, self.held = self.held + piece, ""
            if "\ud800" <= piece[-1] <= "\udbff":
                piece, self.held = piece[:-1], piece[-1]
            piece = whole_characters(piece)
        self.parts.append(piece)
        return piece


def whole_characters(text: str) -> str:
    """Join surrogate pairs. A lone one, which nothing could print or store, becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


@dataclass(slots=True)
class DraftCall:
    """A tool call whose arguments are still arriving."""

    index: int
    id: str
    name: str
    arguments: Pieces


class Draft:
    def __init__(self) -> None:
        self.events: list[Event] = []  # not yet handed to the caller
        self.text = Pieces()
        self.refusal = Pieces()
        self.calls: list[DraftCall] = []
        self.slots: dict[
            object, DraftCall | None
        ] = {}  # calls, by whatever the dialect keys them on
        self.unstreamed: dict[int, str] = {}  # arguments to use if none are streamed
        self.reason: str | None = None
        self.ending: Ending | None = None
        self.why = ""  # only where the reason alone would mislead
        self.output_tokens: int | None = None
        self.opened = False  # the dialect's opening event has arrived
        self.closed = False  # its terminal event has arrived

    def open(self) -> None:
        if self.opened:
            raise BadStream("A second reply began in the same body.")
        self.opened = True

    def add_text(self, piece: str) -> None:
        if piece:
            if self.ending or self.closed:
                self.go_on()
            if piece := self.text.add(piece):
                self.events.append(Text(piece))

    def add_refusal(self, piece: str) -> None:
        if piece:
            self.refusal.add(piece)

    def start_call(self, name: str, call_id: str, arguments: str) -> DraftCall:
        self.go_on()
        call = DraftCall(len(self.calls), whole_characters(call_id), "", Pieces())
        self.extend_name(call, name)
        self.calls.append(call)
        piece = arguments and call.arguments.add(arguments)
        self.events.append(CallPiece(call.index, call.name, piece))
        return call

    def extend_name(self, call: DraftCall, piece: str) -> None:
        self.go_on()
        if len(call.name) + len(piece) > MAX_NAME:
            raise BadStream(f"A tool's name is longer than the limit of {MAX_NAME:,} characters.")
        call.name += whole_characters(piece)

    def add_arguments(self, call: DraftCall, piece: str) -> None:
        if piece:
            self.go_on()
            self.events.append(CallPiece(call.index, call.name, call.arguments.add(piece)))

    def go_on(self) -> None:
        """More content has come, so an earlier "finished" was not the end."""
        if self.closed:
            raise BadStream("More content came after the terminal event.")
        if self.ending is Ending.complete:
            self.reason = self.ending = None

    def end(self, reason: str, ending: Ending, why: str = "") -> None:
        """Note a finish reason. A later reason can turn `complete` into a failure, but not back."""
        if ending is Ending.error:
            self.reason = reason
            raise BadStream(why or f"The provider says that the reply failed: {reason!r}.")
        if self.ending is None and self.closed:
            return  # The terminal event came with no reason, and it is too late for one.
        if self.ending in (None, Ending.complete) or (
            self.ending is Ending.unknown and ending is not Ending.complete
        ):
            self.reason, self.ending, self.why = reason, ending, why

    def release_held(self) -> None:
        """The reply is finished, so half a surrogate pair will get no other half."""
        if self.text.held:
            self.text.held = ""
            self.events.append(Text(self.text.add("\ufffd")))
        for call in self.calls:
            if call.arguments.held:
                call.arguments.held = ""
                self.events.append(CallPiece(call.index, call.name, call.arguments.add("\ufffd")))

    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(call.name, "".join(call.arguments.parts), call.id) for call in self.calls]
