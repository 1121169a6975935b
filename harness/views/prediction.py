"""A prediction: choose, then see the answer, and why each wrong choice is tempting."""

from collections.abc import Callable
from functools import partial
from string import ascii_uppercase as LETTERS
from typing import Any

from harness.lessons.predictions import Question, choice_record
from harness.notebook.ipynb import CHOICE_MIME
from harness.views.picture import Html, Picture, frame, html, join, lines, prose, tag, widgets

UNSAVED = "Run this cell again, so that your choice is saved in the notebook."
BY_HAND = 'To answer, end the cell with `.choose("A")` for your letter.'


class Prediction(Picture):
    """Neither its text nor its markup holds the answer until a choice is made.

    `chosen` is the index of a choice made earlier, and `keep` is told of a new one.
    """

    def __init__(
        self,
        question: Question,
        chosen: int | None = None,
        keep: Callable[[int], None] = lambda chosen: None,
    ) -> None:
        self._question, self._chosen, self._keep = question, chosen, keep
        controls = self._choices if chosen is None else None
        super().__init__(_text(question, chosen), _still(question, chosen), controls, BY_HAND)

    def choose(self, letter: str) -> Picture:
        """Answer where there are no widgets to press."""
        letters = list(LETTERS[: len(self._question.choices)])
        if str(letter).upper() not in letters:
            raise ValueError(f"choose one of {', '.join(letters)}, not {letter!r}")
        chosen = letters.index(letter.upper())
        self._keep(chosen)
        return Prediction(self._question, chosen)

    def _saved(self, still: Html, name: str = "") -> dict[str, Any]:
        bundle = super()._saved(still, name)
        if self._chosen is not None:
            bundle[CHOICE_MIME] = choice_record(self._question, self._chosen)
        return bundle

    def _choices(self) -> Any:
        question, rows, is_answered = self._question, [], False
        verdict = html(tag("p.soft", "Choose one to see the answer."), live=True)
        cards = [html(_card(question, index, None)) for index in range(len(question.choices))]

        def on_click(chosen: int, _: object) -> None:
            nonlocal is_answered
            if is_answered:
                return  # A prediction is made once. The buttons stay, so that focus is not lost.
            is_answered = True
            self._chosen, self._text = chosen, _text(question, chosen)
            self._keep(chosen)
            unsaved = tag("p.soft.unsaved", UNSAVED)
            verdict.value = join([_verdict_line(question, chosen), unsaved])
            for index, card in enumerate(cards):
                card.value = _card(question, index, chosen)
            box.add_class("hs-answered")

        for index, (choice, card) in enumerate(zip(question.choices, cards, strict=True)):
            # A button cannot hold markup, so a clear one lies over each card.
            name = f"{LETTERS[index]}: {choice.text.replace('`', '')}"
            button = widgets().Button(description=name)
            button.on_click(partial(on_click, index))
            rows.append(widgets().Box([card, button], _dom_classes=["hs-choice"]))
        box = frame(html(_asked(question)), *rows, verdict)
        return box


def _asked(question: Question) -> Html:
    return tag("p.heading", tag("strong", "Predict"), " ", prose(question.text))


def _verdict(question: Question, chosen: int) -> str:
    if question.choices[chosen].right:
        return f"✓ You chose {LETTERS[chosen]}, which is right."
    right = " or ".join(LETTERS[i] for i, choice in enumerate(question.choices) if choice.right)
    return f"✗ You chose {LETTERS[chosen]}. The answer is {right}."


def _verdict_line(question: Question, chosen: int) -> Html:
    return tag("p.verdict", tag("strong", _verdict(question, chosen)))


def _card(question: Question, index: int, chosen: int | None) -> Html:
    choice = question.choices[index]
    line = tag("p", tag("strong.letter", LETTERS[index]), " ", prose(choice.text))
    if chosen is None:
        return tag("div.panel", line)
    style = "whole" if choice.right else "wrong" if index == chosen else "refused"
    words = ("✓ Right" if choice.right else "✗ Wrong") + (", your choice" * (index == chosen))
    why = tag("p.why", tag("strong.ink", f"{words}. "), prose(choice.why))
    return tag(f"div.panel.{style}", line, why)


def _still(question: Question, chosen: int | None) -> Html:
    cards = (_card(question, index, chosen) for index in range(len(question.choices)))
    verdict = "" if chosen is None else _verdict_line(question, chosen)
    return join([_asked(question), *cards, verdict])


def _text(question: Question, chosen: int | None) -> str:
    out = [f"Predict: {question.text}"]
    for letter, choice in zip(LETTERS, question.choices, strict=False):
        out.append(f"  {letter}. {choice.text}")
        if chosen is not None:
            out.append(f"     {'✓ Right' if choice.right else '✗ Wrong'}. {choice.why}")
    if chosen is None:
        out.append('No buttons? Run the cell again, or end it with .choose("A") for your letter.')
    else:
        out.append(_verdict(question, chosen))
    return lines("\n".join(out))
