"""The reply so far. A dialect's module writes to it, and the reader takes events from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.verdict import Ending
from harness.wire.events import CallPiece, Event, Text, ToolCall
from harness.wire.fields import BadStream

MAX_NAME = 1024
NO_ARGUMENTS = ("", "null")
SECOND_REPLY = "A second reply began in the same body."
COPY_DIFFERS = "The streamed pieces differ from the provider's final copy."
OPENING, CLOSING = "<think>", "</think>"
MAX_HELD = 256  # White space may come before a thought, but it must not be held for ever.


def whole_characters(text: str) -> str:
    """Join surrogate pairs. A lone one, which nothing could print or store, becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


class Pieces:
    """Text that arrives in pieces. JSON escapes an emoji as two surrogates, and an event can end
    between them."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.held = ""

    def __str__(self) -> str:
        return "".join(self.parts)

    def add(self, piece: str) -> str:
        """Keep a piece, and return it. If it ends in half an emoji, that half is held back."""
        if self.held or not piece.isascii():
            piece, self.held = self.held + piece, ""
            if "\ud800" <= piece[-1] <= "\udbff":
                piece, self.held = piece[:-1], piece[-1]
            piece = whole_characters(piece)
        self.parts.append(piece)
        return piece

    def release(self) -> str:
        """No other half will come, so keep U+FFFD for one that is held, and return it."""
        held, self.held = self.held, ""
        return held and self.add("\ufffd")


class Thought(NamedTuple):
    """Takes a thought off the start of a reply's text, and holds how far it has read.

    A server that does not know a reasoning model's format sends its thought as text:
    `<think>...</think>`, and then the answer. A piece can end inside either tag.
    """

    began: bool = False
    is_open: bool = False
    held: str = ""  # what may be the start of a tag

    def read(self, piece: str) -> tuple["Thought", str]:
        """The state after one more piece, and the start of the answer if that piece has it."""
        began, is_open, text, at = self.began, self.is_open, self.held + piece, 0
        while True:
            if is_open:
                if (end := text.find(CLOSING, at)) < 0:
                    return Thought(True, True, text[at:][-len(CLOSING) :]), ""
                at = end + len(CLOSING)
            while text[at : at + 1].isspace():
                at += 1
            if not text.startswith(OPENING, at):
                break
            began, is_open, at = True, True, at + len(OPENING)
        rest = text[at:] if began else text
        if OPENING.startswith(text[at:]) and len(rest) <= MAX_HELD:
            return Thought(began, False, rest), ""
        return Thought(began), rest


@dataclass(slots=True)
class DraftCall:
    """A tool call whose arguments are still arriving."""

    index: int
    id: str
    name: str
    arguments: Pieces
    unstreamed: str = ""  # its arguments, if it finishes and none were streamed
    free_text: bool = False  # a custom tool's input is not JSON, and may be empty
    place: int | None = None  # the index that the server gave it, if the dialect has one
    answered: bool = False  # the server has run it already


class Mark(NamedTuple):
    """How much content there was at some moment."""

    events: int = 0
    text_parts: int = 0
    text_held: str = ""
    calls: int = 0
    thought: Thought = Thought()


class Draft:
    def __init__(
        self, cap: int | None = None, *, binding: bool = True, verbatim: bool = False
    ) -> None:
        self.cap = cap  # the request's limit on output tokens, if it is known
        self.binding = binding  # the caller may commit what the events add up to
        self.verbatim = verbatim  # a thought in the pieces of text is passed on as text
        self.events: list[Event] = []  # not yet handed to the caller
        self.handed_out = 0
        self.held_from: Mark | None = None  # the events from here on may yet be withdrawn
        self.text = Pieces()
        self.thought = Thought()  # at the start of the text, and no part of it
        # Whether the last thing that came, text aside, was reasoning in a field of its own.
        self.is_reasoning: bool | None = None
        self.refusal = Pieces()
        self.calls: list[DraftCall] = []
        self.slots: dict[object, DraftCall | None] = {}  # calls, by the dialect's key for them
        self.notes: dict[str, Any] = {}  # anything else that a dialect keeps between events
        self.open_parts: dict[object, str] = {}  # content that began and must end, in words
        self.other_choices: dict[int, bool] = {}  # those with content, and whether each finished
        self.parts_before_others = 0  # of the text, when the first of those began
        self.reason: str | None = None
        self.native_reason = ""  # that of the provider behind a gateway
        self.ending: Ending | None = None
        self.why = ""  # only where the reason alone would mislead
        self.doubted: tuple[Ending, str] | None = None
        self.output_tokens: int | None = None
        self.opened = False  # the dialect's opening event has arrived
        self.closed = False  # its terminal event has arrived

    def open(self) -> None:
        if self.opened and self.mark() != Mark():  # Some gateways send the opening twice.
            raise BadStream(SECOND_REPLY)
        self.opened = True

    def add_text(self, piece: str) -> None:
        if piece:
            if self.ending or self.closed:
                self.go_on()
            if not (self.text.parts or self.text.held or self.verbatim):
                self.thought, piece = self.thought.read(piece)
            self._add_to_the_answer(piece)

    def _add_to_the_answer(self, piece: str) -> None:
        if piece and (piece := self.text.add(piece)):
            self.events.append(Text(piece))

    def add_whole_text(self, whole: str, *, may_add: bool = False) -> None:
        """The provider's final copy. It stands in for pieces that never came, and must agree with
        any that did. With `may_add`, it may also go on beyond them."""
        if whole:
            self.thought, whole = Thought().read(whole_characters(whole))
            streamed = str(self.text)
            if whole.startswith(streamed) and (may_add or not streamed):
                if rest := whole[len(streamed) :]:
                    self.go_on()
                    self._add_to_the_answer(rest)
            elif whole.strip() != streamed.strip():
                self.doubt(Ending.error, COPY_DIFFERS)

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

    def add_whole_arguments(self, call: DraftCall, whole: str) -> None:
        """Some servers send the arguments only whole. If any were streamed, those stand."""
        if not call.arguments.parts:
            self.add_arguments(call, whole)

    def note_other_choice(self, index: int, *, has_content: bool, finished: bool) -> None:
        """Only choice 0 is read. The reader asks at the end whether it can stand alone."""
        if not self.other_choices:
            self.parts_before_others = len(self.text.parts)
        if has_content or (finished and index in self.other_choices):
            self.other_choices[index] = finished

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

    def doubt(self, ending: Ending, why: str) -> None:
        """Something shows that the reply is not finished. Use this ending if no reason says so."""
        self.doubted = self.doubted or (ending, why)

    def mark(self) -> Mark:
        events = self.handed_out + len(self.events)
        return Mark(events, len(self.text.parts), self.text.held, len(self.calls), self.thought)

    def withdraw(self, since: Mark) -> None:
        """The provider takes back all the content since a mark."""
        if self.binding and since.events < self.handed_out:
            self.doubt(Ending.error, "The provider withdrew content that was already passed on.")
        del self.events[max(since.events - self.handed_out, 0) :]
        del self.text.parts[since.text_parts :], self.calls[since.calls :]
        self.text.held, self.thought = since.text_held, since.thought

    def take_events(self) -> list[Event]:
        if self.held_from and self.binding:
            count = self.held_from.events - self.handed_out
            ready = self.events[:count]
            del self.events[:count]
        else:
            ready, self.events = self.events, []
        self.handed_out += len(ready)
        return ready

    def finish_content(self) -> None:
        """The reply is complete. Only now do "no arguments" mean {}, and not "cut off"."""
        self._add_to_the_answer(self.thought.held)
        if rest := self.text.release():
            self.events.append(Text(rest))
        for call in self.calls:
            rest = call.arguments.release()
            if not call.free_text and (sent := str(call.arguments).strip()) in NO_ARGUMENTS:
                whole = "{}" if call.unstreamed.strip() in NO_ARGUMENTS else call.unstreamed
                call.arguments.parts = [whole_characters(whole)]
                rest = "" if sent else str(call.arguments)
            if rest:
                self.events.append(CallPiece(call.index, call.name, rest))

    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(c.name, str(c.arguments), c.id) for c in self.calls if not c.answered]
