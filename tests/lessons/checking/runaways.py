"""Code that never ends, or fills the memory, as the body of a gate's `finish`."""

LOOPS = {
    "pass": "while True: pass",
    "continue": "while 1: continue",
    "pass in a try": "try:\n    while True: pass\nexcept Exception: pass",
    "pass under a bare except": "while True:\n    try:\n        while True: pass\n    except: pass",
    "for on one line": "for _ in count(): pass",
    "lists a counter": "list(count())",
    "sums a cycle": "import itertools\nsum(itertools.cycle([1]))",
    "joins a repeat": "from itertools import repeat\n''.join(repeat('a'))",
    "comprehension": "[n for n in count()]",
    "generator": "''.join(str(n) for n in count())",
    "appends to what it walks": "for piece in pieces: pieces.append(piece)",
    "extends by a generator": "pieces.extend(piece for piece in pieces)",
    "joins on each turn": "for piece in pieces:\n    pieces.append(piece)\n    ''.join(pieces)",
    "searches on each turn": "for piece in pieces:\n    pieces.append(piece)\n    0 in pieces",
}
HOGS = {
    "appends longer pieces": "for piece in pieces: pieces.append(piece + 'abcde')",
    "appends doubled pieces": "for piece in pieces: pieces.append(piece + piece)",
    "appends the joined text": "for piece in pieces: pieces.append(''.join(pieces))",
    "doubles a text": "text = 'ab'\nwhile True: text += text",
    "doubles a list": "while True: pieces.extend(pieces)",
    "doubles under a bare except": "while True:\n    try: pieces += pieces\n    except: pass",
    "doubles in a library": "text = '\"'\nwhile True: text = json.dumps(text)",
    "large items": "['x' * (10**5 + n) for n in count()]",
    "doubles now and then": "while True:\n    pieces += pieces\n    for _ in range(500): pass",
    "holds itself": "self.me = self\nwhile True: self.pieces += self.pieces",
}


def notebook_with(body):
    source = (
        "import json\n"
        "from itertools import count\n"
        "class StreamGate:\n"
        "    def __init__(self, required): self.pieces = ['ab']\n"
        "    def feed(self, piece): pass\n"
        "    def finish(self):\n"
        "        pieces = self.pieces\n"
    )
    notebook = {"__name__": "__main__"}
    exec(source + "".join(f"        {line}\n" for line in body.splitlines()), notebook)
    return notebook
