"""The drill: the handler, the controls of the stage that the learner is at, and their record."""

import difflib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self, get_args

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from harness.lessons.checking.report import as_shown
from harness.lessons.drill.handlers import FAULTS, Attempt
from harness.lessons.drill.judging import ENDINGS, FINISHED, UNOFFERED, Trial, endings_for
from harness.lessons.drill.practice import FLUENT, Practice, Result, good_days, tally
from harness.system.text import counted
from harness.testing.report import StopReport
from harness.views.picture import Html, Picture, frame, html, join, lines, prose, tag, widgets

Shown = tuple[str, Html]  # as text, and as markup
NOTHING: Shown = "", Html()
BY_HAND = {
    "judge": 'With no buttons: `drill().judge("safe")`, or `"unsafe"`.',
    "break": 'With no buttons: `drill().send(("the text", "cut"), ...)`, or `drill().give_up()`.',
    "repair": "With no buttons: `drill().repair('''the code''')`, or `drill().give_up()`.",
    "done": "For the next handler, run `drill()` again.",
}
MOVED_ON = "The drill had gone on in another tab or cell. This is where it is now."
RESULTS = get_args(Result)


class Drill(Picture):
    """Neither its text nor its markup says whether the handler is safe, until the learner knows.

    The methods take a step where there are no widgets to press.
    """

    def __init__(self) -> None:
        super().__init__("", Html(), self._make_controls)
        self._practice, self._notice = Practice(), ""
        self._report: StopReport | None = None  # on the handler that was dealt
        self._draw()

    def judge(self, verdict: str) -> Self:
        """Say "safe" or "unsafe"."""
        if (word := str(verdict).strip().lower()) not in ("safe", "unsafe"):
            raise ValueError(f'Say "safe" or "unsafe", not {verdict!r}.')
        return self._step(lambda: self._practice.judge(is_safe=word == "safe"))

    def send(self, *attempts: tuple[str, str]) -> Self:
        """Each attempt is the text that arrives, and its ending: "ok", "cut", "cap", "filter",
        "unknown", "error" or "late-error". Any further attempt is like the last."""
        if not all(isinstance(each, tuple | list) and len(each) == 2 for each in attempts):
            raise ValueError('Give a pair for each attempt, such as ("Pay 1", "cut").')
        return self._step(lambda: self._practice.send(tuple(Attempt(*each) for each in attempts)))

    def repair(self, source: str) -> Self:
        """Give all of the handler's code, as text."""
        if not isinstance(source, str):
            raise ValueError("Give the handler's code as text, in triple quotes.")
        return self._step(lambda: self._practice.repair(source))

    def give_up(self) -> Self:
        """Show the answer to this stage."""
        return self._step(self._practice.give_up)

    def _step(self, action: Callable[[], None], show: Callable[[], None] = lambda: None) -> Self:
        self._notice = ""
        try:
            if self._practice.is_current:
                action()
            else:
                self._deal(MOVED_ON)
        except ValueError as error:
            self._notice = f"! {error}"
        self._draw()
        show()  # The verdict need not wait for the report.
        if self._practice.round.stage == "done" and self._report is None:
            self._report = self._practice.program.take_home()
            self._draw()
            show()
        return self

    def _deal(self, notice: str = "") -> None:
        self._practice, self._report, self._notice = Practice(), None, notice

    def _draw(self) -> None:
        practice, stage = self._practice, self._practice.round.stage
        self._parts = {
            "handler": _handler(practice),
            "judged": _all(*_judged(practice)),
            "tried": _all(*_tried(practice)),
            "task": _repair_task(practice) if stage == "repair" else NOTHING,
            "verdict": _all(*_verdict(practice), _line(self._notice)),
            "report": _take_home(self._report),
            "record": _all(*_record(practice)),
        }
        self.by_hand = BY_HAND[stage]
        text, self._still = _all(*self._parts.values())
        self._text = lines(f"{text}\n{self.by_hand}")

    def _make_controls(self) -> Any:
        w, drawn_for = widgets(), None
        parts = {name: html(live=name in ("judged", "tried", "verdict")) for name in self._parts}
        texts = [w.Text(description=f"Attempt {n} sends", continuous_update=False) for n in "123"]
        endings = [w.Dropdown(description="Ending") for _ in texts]
        attempts = [
            w.HBox(row, _dom_classes=["hs-attempt"]) for row in zip(texts, endings, strict=True)
        ]
        editor = w.Textarea(description="Your repair", continuous_update=False)

        def show() -> None:
            nonlocal drawn_for
            practice, now = self._practice, self._practice.round
            if drawn_for is not practice:
                drawn_for, handler = practice, practice.handler
                sent = [*now.stream, *[Attempt(handler.reply, "ok")] * len(texts)]
                for at, row in enumerate(attempts):
                    endings[at].options = [(said, e) for e, said in endings_for(handler).items()]
                    texts[at].value, endings[at].value = sent[at]
                    _reveal(row, at < handler.skeleton.attempts)
                editor.value = now.draft or practice.source
                editor.rows = practice.source.count("\n") + 3
            for name, part in parts.items():
                part.value = self._parts[name][1]
            for stage, box in stages.items():
                _reveal(box, stage == now.stage)

        def buttons(stage: str, actions: dict[str, Callable[[], None]]) -> Any:
            def press(action: Callable[[], None], _: object) -> None:
                if self._practice.round.stage == stage:  # A double click must not go on by two.
                    self._step(action, show)

            row = [w.Button(description=words) for words in actions]
            for button, action in zip(row, actions.values(), strict=True):
                button.on_click(partial(press, action))
            return w.HBox(row)

        def send() -> None:
            stream = (Attempt(a.value, b.value) for a, b in zip(texts, endings, strict=True))
            self._practice.send(tuple(stream)[: self._practice.handler.skeleton.attempts])

        def keep_draft(_: object) -> None:
            practice = self._practice
            if practice.round.stage == "repair" and practice.is_current:
                practice.write(editor.value)

        def give_up() -> None:
            self._practice.give_up()

        judging = {
            "Safe": lambda: self._practice.judge(is_safe=True),
            "Not safe": lambda: self._practice.judge(is_safe=False),
        }
        breaking = {"Send this stream": send, "I cannot break it": give_up}
        repairing = {
            "Check my repair": lambda: self._practice.repair(editor.value),
            "Show me a repair": give_up,
        }
        stages = {
            "judge": buttons("judge", judging),
            "break": w.VBox([*attempts, buttons("break", breaking)]),
            "repair": w.VBox([editor, buttons("repair", repairing)]),
            "done": buttons("done", {"Next handler": self._deal}),
        }
        editor.observe(keep_draft, "value")
        show()
        order = "handler judge judged break tried task repair verdict done report record"
        children = ((parts | stages)[name] for name in order.split())
        return frame(*children, scripts=["drill.js"]).add_class("hs-drill")


def _reveal(box: Any, is_shown: bool) -> None:
    box.layout.display = "flex" if is_shown else "none"  # A browser's kernel would drop a None.


def _all(*parts: Shown) -> Shown:
    return "\n".join(text for text, _ in parts if text), join(markup for _, markup in parts)


def _line(words: str, *, is_next: bool = False) -> Shown:
    """With `is_next`, drill.js may bring the focus here, when a stage's controls go away."""
    style = {"✓": "whole", "✗": "wrong", "!": "crashed"}.get(words[:1])
    said = tag("strong.ink", prose(words)) if style else prose(words)
    focus = {"tabindex": -1} if is_next else {}
    return (words, tag(f"p.{style or 'plain'}", said, **focus)) if words else NOTHING


def _handler(practice: Practice) -> Shown:
    handler, words = practice.handler, practice.handler.words
    title = f"Handler {practice.number}: is it safe to stop?"
    about = (
        f"{words['about']} The whole reply is `{handler.reply}`. {handler.skeleton.about}"
        f" Only `{words['db']}.{words['save']}` commits."
    )
    coloured = highlight(practice.source, PythonLexer(), HtmlFormatter(nowrap=True))
    code = tag("pre.source", *(tag("span.line", Html(f"{n}\n")) for n in coloured.splitlines()))
    head = tag("p.heading", tag("strong", title), tabindex=-1)
    return _all((title, head), _line(about), (practice.source, code))


def _judged(practice: Practice) -> Iterator[Shown]:
    now, skeleton = practice.round, practice.handler.skeleton
    if now.stage == "judge" or (now.said_safe and now.is_safe):
        return
    said = "✗ You said safe, and it is not." if now.said_safe else "You said not safe."
    yield _line(said, is_next=True)
    if now.stage == "break":
        yield _line(
            "Make it save something that it should not. Change what arrives, and how "
            + ("each attempt ends." if skeleton.attempts > 1 else "it ends.")
        )


def _tried(practice: Practice) -> Iterator[Shown]:
    if not (trial := practice.trial):
        return
    now = practice.round
    if trial.problem:
        who = "Here is a stream that breaks it." if now.shown == "break" else "✓ You broke it."
        yield _line(f"{who} {trial.problem}", is_next=True)
    elif trial.is_lucky:
        yield _line(
            "Close: it saved a dropped reply, whole by luck. Change its number, and send it again."
        )
    else:
        did = "saved a reply that finished, once" if trial.rows else "saved nothing"
        is_changed = any(
            text != practice.handler.reply and end in FINISHED for (text, end), _ in trial.attempts
        )
        whole = " A finished reply is whole, however short." * (is_changed and bool(trial.rows))
        yield _line(f"Stream {now.streams} did not break it: it {did}.{whole}")
    yield _trial(trial)


def _trial(trial: Trial) -> Shown:
    rows = []
    for number, ((text, ending), reason) in enumerate(trial.attempts[:3], 1):
        how = (ENDINGS | UNOFFERED)[ending] + f". The finish reason is {reason!r}" * bool(reason)
        rows.append((f"Attempt {number}", repr(text), f" · {how}"))
    if more := len(trial.attempts[3:]):
        rows.append(("Then", "", f"{counted(more, 'more attempt')} like the last"))
    rows += [("Raised", trial.error, "")] * bool(trial.error)
    rows.append(("Saved", as_shown(trial.rows), "") if trial.rows else ("Saved", "", "nothing"))
    terms = (join([tag("dt", a), tag("dd", tag("code", b), c)]) for a, b, c in rows)
    text = "\n".join(f"  {name:<11}{value}{after}" for name, value, after in rows)
    return text, tag(f"div.panel.{'wrong' if trial.problem else 'refused'}", tag("dl", *terms))


def _repair_task(practice: Practice) -> Shown:
    retries = ", and try again after a drop or an error" * (practice.handler.skeleton.attempts > 1)
    return _line(f"Now repair it. It must still save a finished reply once{retries}.")


def _verdict(practice: Practice) -> Iterator[Shown]:
    now, handler, repaired = practice.round, practice.handler, practice.repaired
    not_yet = f"✗ Not repaired yet (try {len(practice.repairs)})."
    if isinstance(repaired, Trial):
        yield _line(f"{not_yet} {repaired.problem or 'It did not run to its end.'}")
        yield _trial(repaired)
    elif repaired is not None and not repaired:
        yield _line(f"{not_yet} The take-home test finds a fault in your repair.")
        yield repr(repaired), Html(repaired._repr_html_())
    if now.stage != "done":
        return
    if now.is_safe:
        yield _line("✓ Right: it is safe." if now.said_safe else "✗ A false alarm: it is safe.")
        why = "Every path to its commit needs a good finish reason, and none gets there twice."
        yield _line(why, is_next=True)
        return
    if isinstance(repaired, StopReport):
        yield _line("✓ Repaired. Your handler passes the take-home test.")
    yield _line(f"The fault: {handler.fault.name}. {handler.fault.why}", is_next=True)
    if isinstance(repaired, StopReport) and practice.repairs[-1] != handler.safe:
        yield _changes("Your repair", handler.faulty, practice.repairs[-1])
    yield _changes("One repair", handler.faulty, handler.safe)


def _changes(title: str, before: str, after: str) -> Shown:
    changes = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=1))[3:]
    diff = ["  ..." if line.startswith("@@") else line for line in changes]
    styles = {"-": "wrong", "+": "whole"}
    rows = (tag(f"span.{styles.get(line[0], 'plain')}", f"{line}\n") for line in diff)
    markup = join([tag("p.label", title), tag("pre.source.diff", *rows)])
    return "\n".join([f"{title}:", *diff]), markup


def _take_home(report: StopReport | None) -> Shown:
    if report is None:
        return NOTHING
    title = "The take-home test, on the handler as it was dealt"
    return f"{title}:\n{report!r}", join([tag("p.label", title), Html(report._repr_html_())])


def _record(practice: Practice) -> Iterator[Shown]:
    """It counts only finished rounds, so it says nothing of this one."""
    journal, done, (right, rounds, days) = practice.journal, practice.done, FLUENT
    if not journal.is_written:
        why = "cannot be read. To start again, move it away" * (journal.stored() is None)
        yield _line(
            f"! Your progress is not being saved: `{journal.path}` {why or 'was not written'}."
        )
    if not done:
        return
    results, recent = tally(done), [each.result == "first try" for each in done[-rounds:]]
    names = {name: fault.name for name, fault in FAULTS.items()} | {"": "No fault: it was safe"}
    kinds = sorted(names.keys() & results.keys(), key=lambda k: (-results[k]["missed"], names[k]))
    titles = ["Your record", "Right at first try", "Found later", "Missed"]
    table = [titles, *([names[k], *(str(results[k][r] or "·") for r in RESULTS)] for k in kinds)]
    head = tag("tr", *(tag("th", cell, scope="col") for cell in titles))
    body = (tag("tr", *(tag("td", prose(cell)) for cell in row)) for row in table[1:])
    text = "\n".join("{:<44}{:<20}{:<13}{}".format(*row) for row in table)
    yield text, tag("table.record", head, *body)
    good = good_days(done)
    goal = f"Fluent is {right} of {rounds} on each of {days} days. Such days so far: {good}."
    yield _line(
        f"You have met {len(FAULTS.keys() & results.keys())} of {len(FAULTS)} kinds of fault. "
        f"Your judgement and first stream were right in {sum(recent)} of your last {len(recent)}. "
        + (goal if good < days else "You are fluent. Now test your own code, below.")
    )
