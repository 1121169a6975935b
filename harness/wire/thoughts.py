"""Take a thought off the start of a reply's text.

A server that does not know a reasoning model's format sends its thought as text:
`<think>...</think>`, and then the answer. A piece can end inside either tag.
"""

from typing import NamedTuple

OPENING, CLOSING = "<think>", "</think>"
MAX_HELD = 256  # White space may come before a thought, but it must not be held for ever.


class Thought(NamedTuple):
    """How far we have read, while the answer has not begun."""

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
