"""Text that arrives in pieces. JSON escapes an emoji as two surrogates, and an event can end
between them."""


class Pieces:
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


def whole_characters(text: str) -> str:
    """Join surrogate pairs. A lone one, which nothing could print or store, becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
