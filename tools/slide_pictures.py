"""The slides' pictures, drawn large. Their cuts, verdicts, rows and pieces come from real runs."""

import json
from collections.abc import Callable

from slide_data import KEYS, moves, once_gate, run_cells
from slide_svg import (
    ACCENT,
    ADVANCE,
    BAD,
    GOOD,
    PLAIN,
    QUIET,
    STOPPED,
    WIDTH,
    arrow,
    badge,
    box,
    line,
    picture,
    text,
)

from harness import StreamGate, SyntaxGate
from harness.lessons.experiments.chunks import split
from harness.lessons.experiments.collision import collide
from harness.lessons.experiments.cuts import Cuts, cut_gate, cut_handler
from harness.lessons.props.clients import load_recording
from harness.lessons.props.transfers import TRANSFER
from harness.views.markup import visible

TICKET_CUT = TRANSFER.index("125") + 3
OUTCOMES = {"refused": QUIET, "wrong": BAD, "whole": GOOD}
VERDICTS = {"ok": GOOD, "partial": QUIET, "aborted": STOPPED}


def ticket() -> str:
    names = run_cells(1, "01-handler", "01-reproduce")
    [(who, amount)], owed = names["db"].rows(), json.loads(TRANSFER)["amount"]
    facts = [
        ("Form", "complete" if names["complete"] else "failed", GOOD),
        ("Retry counter", "3", PLAIN),  # From the ticket's story; notebook 4 explains it.
        ("Error log", "empty", PLAIN),
        ("Database", str(amount), BAD),
    ]
    heading = f"{who.title()} was owed {owed}."
    shapes = [
        box(0, 0, WIDTH, 430),
        text(40, 62, "SUPPORT TICKET", 26, ACCENT, bold=True),
        text(40, 146, heading, 62, bold=True),
    ]
    for n, (label, value, tone) in enumerate(facts):
        x = 40 + n * 273
        shapes += [box(x, 200, 253, 190, tone), text(x + 20, 252, label, 28, QUIET)]
        shapes.append(text(x + 20, 346, value, 48, tone, bold=True))
        if tone.mark:
            shapes.append(badge(x + 213, 242, tone))
    said = " ".join(f"{label}: {value}." for label, value, _ in facts)
    return picture(f"A support ticket. {heading} {said}", 430, *shapes)


def cut_map(cuts: Cuts, *, commits: bool = True) -> str:
    """One tile for each cut, under the last character that arrived."""
    step = min(WIDTH // len(cuts.cuts), 140)
    named = "cut " if step > 80 else ""
    made = [cut for cut in cuts.cuts if cut.committed]
    shapes, counts = [], []
    for cut in cuts.cuts:
        x = (cut.at + 0.5) * step
        last = str(cuts.payload)[cut.at - 1 : cut.at].replace("\n", "↵")
        shapes.append(text(x, 36, last, 42, mono=True, anchor="middle"))
        shapes.append(badge(x, 84, OUTCOMES[cut.outcome], step - 5, 56))
        if cut.committed or cut.at % 5 == 0:
            shapes.append(text(x, 144, f"{named}{cut.at}", 24, QUIET, anchor="middle"))
    for n, (outcome, tone) in enumerate(OUTCOMES.items()):
        label = outcome if outcome == "refused" else f"committed {outcome}"
        counts.append(f"{sum(cut.outcome == outcome for cut in cuts.cuts)} {label}")
        x = (0, 260, 640)[n]
        shapes += [badge(x + 20, 196, tone), text(x + 54, 207, counts[-1], 30, tone)]
    for n, cut in enumerate(made if commits else []):
        x, y, tone = n % 3 * 390, 250 + n // 3 * 100, OUTCOMES[cut.outcome]
        shapes += [box(x, y, 372, 86, tone), badge(x + 36, y + 43, tone)]
        shapes.append(text(x + 70, y + 32, f"cut {cut.at} writes", 24, tone))
        shapes.append(text(x + 70, y + 68, cut.committed.strip("[]"), 29, mono=True, bold=True))
    said = " ".join(f"Cut {cut.at} commits {cut.committed}." for cut in made)
    height = 240 + 100 * -(-len(made) // 3) if commits else 220
    return picture(f"A cut map of {cuts.payload!r}: {', '.join(counts)}. {said}", height, *shapes)


def buffer_and_commit() -> str:
    parts = [
        ("Buffer", "collects pieces;", "has no effect", PLAIN),
        ("Gate", "asks for proof", "that it is finished", ACCENT),
        ("Commit", "changes the world,", "once", GOOD),
    ]
    shapes = []
    for n, (name, first, second, tone) in enumerate(parts):
        x = n * 416
        shapes += [box(x, 0, 320, 160, tone), text(x + 26, 54, name, 40, tone, bold=True)]
        shapes += [text(x + 26, 98, first, 30), text(x + 26, 136, second, 30)]
    shapes += [arrow(332, 404, 80), arrow(748, 820, 80)]
    said = " ".join(f"{name}: {first} {second}." for name, first, second, _ in parts)
    return picture(f"Three steps in a row. {said}", 160, *shapes)


def three_endings() -> str:
    half = TRANSFER[:TICKET_CUT]
    attempts = [
        ("It finishes", TRANSFER, (), "write, once"),
        ("It is cut", half, (), "try again"),
        ("Stop is pressed", half, ("abort",), "never retry"),
    ]
    shapes, said = [], []
    for n, (what, fed, calls, then) in enumerate(attempts):
        status, value = once_gate(fed, *calls).finish()
        verdict = f'("{status}", {"doc" if status == "ok" else value})'
        y, tone = n * 150, VERDICTS[status]
        shapes += [box(0, y, 650, 130), text(24, y + 48, what, 32, bold=True)]
        shapes += [text(24, y + 100, fed, 31, mono=True), arrow(662, 718, y + 65)]
        shapes += [box(730, y, 422, 130, tone), badge(772, y + 65, tone)]
        shapes.append(text(812, y + 56, verdict, 35, mono=True, bold=True))
        shapes.append(text(812, y + 102, then, 32, tone))
        said.append(f"{what}: the verdict is {verdict}, so {then}.")
    return picture(" ".join(["Three attempts at the same transfer.", *said]), 430, *shapes)


def gate_states() -> str:
    places = {"aborted": (0, STOPPED), "open": (426, ACCENT), "committed": (852, GOOD)}
    shapes, said = [], []
    for (state, after), calls in moves().items():
        x, tone = places[state]
        if after == state:
            shapes += [box(x, 0, 300, 110, tone), line(f"M{x + 150} 111v38", dashed=True)]
            shapes.append(text(x + 150, 69, state, 44, tone, bold=True, anchor="middle"))
            shapes += [box(x, 150, 300, 196), text(x + 20, 188, f"stays {state}", 26, QUIET)]
            for n, (call, did) in enumerate(calls):
                shapes.append(text(x + 20, 236 + n * 44, call, 30, mono=True, bold=True))
                shapes.append(text(x + 156, 236 + n * 44, did, 32))
        else:
            [(call, did)], to = calls, places[after][0]
            start, end = (x + 308, to - 8) if to > x else (x - 8, to + 308)
            middle = (start + end) / 2
            shapes += [
                arrow(start, end, 55),
                text(middle, 96, f"if {did}" if did == "ok" else "", 28, anchor="middle"),
            ]
            shapes.append(text(middle, 32, call, 28, mono=True, bold=True, anchor="middle"))
        where = f"Staying {state}" if after == state else f"From {state} to {after}"
        said.append(f"{where}: {', '.join(f'{call} ({did})' for call, did in calls)}.")
    return picture(" ".join(["The gate's three states.", *said]), 346, *shapes)


def collision() -> str:
    names = run_cells(4, "commit_once", "04-interleaved")
    crash = collide(names["interleaved"], gate=names["OnceGate"])
    [row] = crash.rows
    pieces = [(step.stream, str(step.piece)) for step in crash.steps if step.result == "fed"]
    shapes, x = [], 44.0
    for stream, piece in pieces:
        y, tone = {"A": (0, ACCENT), "B": (90, STOPPED)}[stream]
        width = len(piece) * 28 * ADVANCE + 22
        shapes += [box(x, y, width, 68, tone), text(x + 11, y + 44, piece, 28, mono=True)]
        x += width + 5
    shapes += [text(0, 46, "A", 36, ACCENT, bold=True), text(0, 136, "B", 36, STOPPED, bold=True)]
    tone = BAD if row.mark == "wrong" else GOOD
    shapes += [box(0, 200, WIDTH, 124, tone), badge(42, 262, tone)]
    shapes.append(text(80, 246, f"The gate says ok, and the row is {row.mark}", 28, tone))
    shapes.append(text(80, 296, row.document, 29, mono=True, bold=True))
    said = ", then ".join(f"{stream} feeds {piece}" for stream, piece in pieces)
    return picture(f"{said}. One {row.mark} row is written: {row.document}", 324, *shapes)


def chunks() -> str:
    pieces = [visible(piece.text, blanks=True) for piece in split(load_recording("whole")).pieces]
    shapes, x, y = [], 0.0, 0
    for piece in pieces:
        width = len(piece) * 52 * ADVANCE + 34
        if x + width > WIDTH:
            x, y = 0, y + 116
        shapes.append(box(x, y, width, 96, ACCENT if piece.isdigit() else PLAIN))
        shapes.append(text(x + width / 2, y + 66, piece, 52, mono=True, anchor="middle"))
        x += width + 12
    key = f"{len(pieces)} pieces, one in each box. ␣ is a space, and ↵ a newline."
    shapes.append(text(0, y + 148, key, 28, QUIET))
    return picture(f"A real reply in {key} {' | '.join(pieces)}", y + 160, *shapes)


def real_endings() -> str:
    columns = {"Recording": 20, "The text ends": 210, "Finish reason": 560, "Ending": 780}
    shapes = [text(x, 24, name, 26, QUIET) for name, x in {**columns, "Verdict": 970}.items()]
    said = []
    for n, (name, keys) in enumerate({"whole": KEYS, "dropped": KEYS, "number": []}.items()):
        reply, gate = load_recording(name).reply(), StreamGate(keys)
        gate.feed(reply.text)
        status, y = gate.finish(reply.ending)[0], 44 + n * 96
        tail = reply.text[max(reply.text.find('"amount"'), 0) :].replace("\n", "↵")
        reason = f'"{reply.reason}"' if reply.reason else "None"
        cells = (name, tail, reason, reply.ending)
        shapes.append(box(0, y, WIDTH, 82, GOOD if status == "ok" else PLAIN))
        for x, cell in zip(columns.values(), cells, strict=True):
            shapes.append(text(x, y + 52, cell, 30, mono=True))
        shapes += [badge(990, y + 41, VERDICTS[status]), text(1022, y + 52, status, 32, bold=True)]
        said.append(f"{name} ends {tail}, with finish reason {reason}: {reply.ending}, {status}.")
    return picture(" ".join(["Three streams.", *said]), 320, *shapes)


PICTURES: dict[str, Callable[[], str]] = {
    "ticket": ticket,
    "cuts-ticket": lambda: cut_map(
        cut_handler(run_cells(1, "01-handler")["ticket_save"], TRANSFER)
    ),
    "buffer-and-commit": buffer_and_commit,
    "cuts-gate": lambda: cut_map(cut_handler(run_cells(2, "gate", "save")["save"], TRANSFER)),
    "cuts-number": lambda: cut_map(cut_gate("12345", gate=SyntaxGate), commits=False),
    "cuts-terminator": lambda: cut_map(
        cut_gate("12345\nEND_OF_PAYLOAD", gate=run_cells(3, "terminator")["TerminatorGate"]),
        commits=False,
    ),
    "three-endings": three_endings,
    "gate-states": gate_states,
    "collision": collision,
    "chunks": chunks,
    "real-endings": real_endings,
}
