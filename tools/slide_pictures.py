"""The slides' pictures, drawn large. Their cuts, verdicts, rows and pieces come from real runs."""

import json
import re
from collections.abc import Callable

from slide_data import press_stop, report_before_repair, rows_saved, run_cells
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
    picture,
    text,
)

from harness.lessons.picture_data.collision import collide
from harness.lessons.picture_data.cuts import Cuts, cut_gate, cut_handler
from harness.lessons.props.clients import load_recording, pieces_of
from harness.lessons.props.gates import StreamGate
from harness.lessons.props.transfers import TRANSFER
from harness.testing.stops import KINDS
from harness.views.picture import visible

TICKET_CUT = TRANSFER.index("125") + 3
OUTCOMES = {"refused": QUIET, "wrong": BAD, "whole": GOOD}
VERDICTS = {"ok": GOOD, "partial": QUIET, "aborted": STOPPED}
# The marks on the take-home test's map, from the worst to the mildest.
MARKS = {
    "wrong": ("failed", BAD),
    "whole": ("committed safely", GOOD),
    "nothing": ("committed nothing", QUIET),
}


def ticket() -> str:
    [(who, amount)] = rows_saved(run_cells(1, "01-handler"), "ticket_save", TRANSFER[:TICKET_CUT])
    owed = json.loads(TRANSFER)["amount"]
    facts = [  # The first two are the ticket's story. The last is what its handler does.
        ("Form", "complete", GOOD),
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
        x = 40 + n * 364
        shapes += [box(x, 200, 344, 190, tone), text(x + 20, 252, label, 28, QUIET)]
        shapes.append(text(x + 20, 346, value, 48, tone, bold=True))
        if tone.mark:
            shapes.append(badge(x + 304, 242, tone))
    said = " ".join(f"{label}: {value}." for label, value, _ in facts)
    return picture(f"A support ticket. {heading} {said}", 430, *shapes)


def cut_map(cuts: Cuts, *, commits: bool = True) -> str:
    """One box for each cut, under the last character that arrived."""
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
        shapes.append(text(x + 70, y + 32, f"cut {cut.at} saves", 24, tone))
        shapes.append(text(x + 70, y + 68, cut.committed.strip("[]"), 29, mono=True, bold=True))
    said = " ".join(f"Cut {cut.at} commits {cut.committed}." for cut in made)
    height = 240 + 100 * -(-len(made) // 3) if commits else 220
    return picture(f"A cut map of {cuts.payload!r}: {', '.join(counts)}. {said}", height, *shapes)


def buffer_and_commit() -> str:
    parts = [
        ("Buffer", "collects the pieces,", "and saves nothing", PLAIN),
        ("Gate", "decides whether", "you may commit", ACCENT),
        ("Commit", "saves the row,", "once", GOOD),
    ]
    shapes = []
    for n, (name, first, second, tone) in enumerate(parts):
        x = n * 416
        shapes += [box(x, 0, 320, 160, tone), text(x + 26, 54, name, 40, tone, bold=True)]
        shapes += [text(x + 26, 98, first, 30), text(x + 26, 136, second, 30)]
    shapes += [arrow(332, 404, 80), arrow(748, 820, 80)]
    said = " ".join(f"{name}: {first} {second}." for name, first, second, _ in parts)
    return picture(f"Three steps in a row. {said}", 160, *shapes)


def finish_reasons() -> str:
    columns = {"The text that arrived": 24, "The gate says": 710, "Finish reason": 905}
    shapes, said = [text(x, 24, name, 26, QUIET) for name, x in columns.items()], []
    lost = {
        "whole": "Nothing is missing.",
        "number": "The amount should be 12500.",
        "first_row": "A second transfer, to Bob, is missing.",
    }
    for n, (name, note) in enumerate(lost.items()):
        reply, gate, y = load_recording(name).reply(), StreamGate([]), 38 + n * 108
        gate.feed(reply.text)
        status, tone = gate.finish()[0], GOOD if reply.ending == "complete" else BAD
        shown = reply.text.replace("\n", "↵")
        shapes += [box(0, y, WIDTH, 96, tone), text(24, y + 40, shown, 28, mono=True)]
        shapes += [text(24, y + 78, note, 26, tone), text(710, y + 59, status, 32, mono=True)]
        shapes.append(text(905, y + 59, f'"{reply.reason}"', 32, mono=True, bold=True))
        shapes.append(badge(WIDTH - 36, y + 48, tone))
        said.append(f"{shown}: the gate says {status}, the finish reason is {reply.reason}. {note}")
    return picture(" ".join(["Three replies from a real model.", *said]), 350, *shapes)


def early_and_late_stop() -> str:
    moments = {"Stop before the commit": TRANSFER[:TICKET_CUT], "Stop after the commit": TRANSFER}
    shapes, said = [], []
    for n, (when, arrived) in enumerate(moments.items()):
        (status, value), rows = press_stop(arrived)
        verdict = f'("{status}", {"doc" if status == "ok" else value})'
        saved = f"{rows} {'row' if rows == 1 else 'rows'} in the database"
        y, tone = n * 160, VERDICTS[status]
        shapes += [box(0, y, 650, 136), text(24, y + 52, when, 32, bold=True)]
        shapes += [text(24, y + 104, arrived, 31, mono=True), arrow(660, 704, y + 68)]
        shapes += [box(714, y, 438, 136, tone), badge(752, y + 68, tone)]
        shapes.append(text(790, y + 58, verdict, 35, mono=True, bold=True))
        shapes.append(text(790, y + 104, saved, 30, tone))
        said.append(f"{when}: abort returns {verdict}, with {saved}.")
    return picture(" ".join(said), 296, *shapes)


def take_home_test() -> str:
    """The test's own map, drawn large: a row for each kind of stop, a column for each piece."""
    report = report_before_repair()
    marks: dict[tuple[str, int], set[str]] = {}
    for each in report.outcomes:
        marks.setdefault((each.stop.fault.kind, each.stop.delivered), set()).add(each.mark)
    payload = report.payloads[0]
    # There is room only for the last pieces, from the one before the amount.
    before, *places = sorted({place for _, place in marks if place >= payload.index("125") - 1})
    kinds = sorted({kind for kind, place in marks if place in places}, key=list(KINDS).index)
    right = str(json.loads(TRANSFER)["amount"])
    amounts = {
        each.stop.delivered: amount
        for each in report.outcomes
        for amount in re.findall(r"\d+", each.commit)
        if amount != right
    }
    bottom = 56 + len(kinds) * 33
    shapes = [text(0, 56 + n * 33, kind, 24, mono=True) for n, kind in enumerate(kinds)]
    shapes.append(text(0, bottom, "Wrong amount", 24, BAD, bold=True))
    step = (WIDTH - 240) / len(places)
    for column, (start, end) in enumerate(zip([before, *places], places, strict=False)):
        x, piece = 240 + (column + 0.5) * step, visible(payload[start:end], blanks=True)
        shapes.append(text(x, 20, piece, 24, mono=True, anchor="middle"))
        for n, kind in enumerate(kinds):
            if found := marks.get((kind, end)):
                _, tone = MARKS[min(found, key=list(MARKS).index)]
                shapes.append(badge(x, 48 + n * 33, tone, step - 6, 27))
        if end in amounts:
            shapes.append(text(x, bottom, amounts[end], 28, BAD, bold=True, anchor="middle"))
    counts = []
    for n, (mark, (words, tone)) in enumerate(MARKS.items()):
        counts.append(f"{sum(each.mark == mark for each in report.outcomes)} {words}")
        x = (0, 200, 540)[n]
        shapes.append(badge(x + 16, bottom + 36, tone, 32, 30))
        shapes.append(text(x + 44, bottom + 45, counts[-1], 26, tone))
    said = f"The test's map of {len(report.outcomes)} stops: {', '.join(counts)}. {report.headline}"
    return picture(said, bottom + 54, *shapes)


def collision() -> str:
    crash = collide(run_cells(4, "04-predict")["mixed"], gate=StreamGate)
    row = crash.rows[0]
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
    return picture(f"{said}. A {row.mark} row is saved: {row.document}", 324, *shapes)


def chunks() -> str:
    pieces = [visible(piece, blanks=True) for piece in pieces_of(load_recording("whole"))]
    shapes, x, y = [], 0.0, 0
    for piece in pieces:
        width = len(piece) * 52 * ADVANCE + 34
        if x + width > WIDTH:
            x, y = 0, y + 116
        shapes.append(box(x, y, width, 96, ACCENT if piece.isdigit() else PLAIN))
        shapes.append(text(x + width / 2, y + 66, piece, 52, mono=True, anchor="middle"))
        x += width + 12
    legend = f"{len(pieces)} pieces, one in each box. ␣ is a space, and ↵ a newline."
    shapes.append(text(0, y + 148, legend, 28, QUIET))
    return picture(f"A real reply in {legend} {' | '.join(pieces)}", y + 160, *shapes)


PICTURES: dict[str, Callable[[], str]] = {
    "ticket": ticket,
    "cuts-ticket": lambda: cut_map(
        cut_handler(run_cells(1, "01-handler")["ticket_save"], TRANSFER)
    ),
    "buffer-and-commit": buffer_and_commit,
    "cuts-gate": lambda: cut_map(
        cut_handler(run_cells(2, "gate", "save")["save"], TRANSFER), commits=False
    ),
    "cuts-number": lambda: cut_map(cut_gate("12345", gate=StreamGate), commits=False),
    "finish-reasons": finish_reasons,
    "early-and-late-stop": early_and_late_stop,
    "take-home-test": take_home_test,
    "collision": collision,
    "chunks": chunks,
}
