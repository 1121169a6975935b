"""Small openai-chat bodies, and a source that knows whether it was closed."""

import json


def event(delta, reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def end(reason):
    return event({}, reason) + b"data: [DONE]\n\n"


def body(text, reason="stop"):
    """With no reason, the body is cut."""
    return event({"content": text}) + (end(reason) if reason else b"")


def call(index, name, arguments):
    function = {"name": name, "arguments": arguments}
    return event({"tool_calls": [{"index": index, "id": f"call_{index}", "function": function}]})


def arriving(pieces, log):
    """An async source. It notes in `log` that it was closed, and a function in it is called."""

    async def source():
        try:
            for piece in pieces:
                yield await piece() if callable(piece) else piece
        finally:
            log.append("closed")

    return source()


class Watched:
    def __init__(self, pieces):
        self.pieces, self.read, self.closed = pieces, 0, False

    def __iter__(self):
        for piece in self.pieces:
            self.read += 1
            yield piece

    def close(self):
        self.closed = True
