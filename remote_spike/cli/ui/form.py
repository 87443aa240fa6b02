"""A screen of questions: what each key does, and what is drawn. `terminal` puts it on a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import one_line

Fragments = list[tuple[str, str]]
_ACCENT, _DIM = "ansicyan", "ansibrightblack"


@dataclass
class Choice:
    """With a `placeholder` it is a line to type on, and counts as chosen once there is text."""

    value: str
    label: str
    recommended: bool = False
    details: Sequence[str] = ()
    placeholder: str = ""
    text: str = ""
    chosen: bool = False


ALL = Choice("", "All of them")


@dataclass
class Question:
    """`check` raises SpikeError to have the question asked again. `read` shows more of one choice.

    With `offers_all`, a row above several choices ticks or clears them all.
    """

    name: str
    prompt: str
    choices: Sequence[Choice]
    many: bool = False
    offers_all: bool = False
    check: Callable[[list[Choice]], object] = lambda _: None
    read: Callable[[Choice], None] | None = None
    cursor: int = field(init=False)

    def __post_init__(self) -> None:
        if not any(choice.chosen for choice in self.choices):
            for choice in self.choices:
                choice.chosen = choice.recommended
        first = self.choices[0] if self.many else next((c for c in self.choices if c.chosen), self.choices[0])
        self.cursor = self.rows.index(first)

    @property
    def rows(self) -> list[Choice]:
        return [*[ALL] * (self.offers_all and len(self.choices) > 1), *self.choices]

    @property
    def here(self) -> Choice:
        return self.rows[self.cursor]

    @property
    def has_all(self) -> bool:
        return all(choice.chosen for choice in self.choices)

    @property
    def answer(self) -> list[Choice]:
        if not self.many:
            return [self.here]
        return [c for c in self.choices if (c.text.strip() if c.placeholder else c.chosen)]


class Form:
    """`questions` is called for every key, so that a later question may depend on an earlier answer."""

    def __init__(self, questions: Callable[[], Sequence[Question]]) -> None:
        self._questions = questions
        self._at = 0
        self._error = ""
        self._downwards = False

    @property
    def question(self) -> Question:
        return self._questions()[self._at]

    def press(self, key: str, text: str = "") -> str | None:
        """Take one key, or typed `text`. Returns "submit" or "read" when the caller has to act."""
        question, self._error = self.question, ""
        here = question.here
        if key in ("up", "down"):
            to = (question.cursor + (1 if key == "down" else -1)) % len(question.rows)
            self._downwards, question.cursor = to > question.cursor, to
        elif key in ("left", "s-tab"):
            self._at = max(self._at - 1, 0)
        elif key in ("right", "tab", "enter"):
            return self._advance(submit=key == "enter")
        elif here.placeholder:
            edited = {"backspace": here.text[:-1], "c-u": ""}.get(key, here.text + one_line(text))
            here.text = edited.lstrip()
        elif (text == "a" and question.offers_all) or (text == " " and here is ALL):
            ticked = not question.has_all
            for choice in question.choices:
                choice.chosen = ticked
        elif text == " " and question.many:
            here.chosen = not here.chosen
        elif text == "r" and question.read and here is not ALL:
            return "read"
        return None

    def _advance(self, submit: bool) -> str | None:
        question = self.question
        try:
            if not question.many and question.here.placeholder and not question.here.text.strip():
                raise SpikeError("usage", f"Type {question.here.placeholder}, or choose another line.")
            question.check(question.answer)
        except SpikeError as error:
            self._error = one_line(" ".join(str(error).split()))
            return None
        if self._at + 1 < len(self._questions()):
            self._at += 1
            return None
        return "submit" if submit else None

    def head(self, width: int) -> Fragments:
        questions = self._questions()
        tabs = [
            ("reverse bold" if number == self._at else _DIM, f" {question.name} ")
            for number, question in enumerate(questions)
        ]
        above = [("", " "), *tabs, ("", "\n\n")] if len(questions) > 1 else []
        question = self.question
        tally = f" ({len(question.answer)} of {len(question.choices)} ticked)" if question.many else ""
        return [*above, ("bold", _wrapped(question.prompt + tally, "  ", "  ", width))]

    def body(self, width: int) -> Fragments:
        question, shown = self.question, Fragments()
        answer = question.answer + [ALL] * question.has_all
        for choice in question.rows:
            is_here, is_on = choice is question.here, any(choice is each for each in answer)
            mark = ("[x]" if is_on else "[ ]") if question.many else ("●" if is_on else "○")
            label = one_line(choice.label) + (" (Recommended)" if choice.recommended else "")
            typed = f": {choice.text}{'_' if is_here else ''}" if choice.placeholder else ""
            lead, indent = f"  {'>' if is_here else ' '} {mark} ", " " * (5 + len(mark))
            details = [choice.placeholder] if choice.placeholder and is_here else choice.details
            lines = [(_ACCENT if is_here else "", _wrapped(label + typed, lead, indent, width))]
            lines += [(_DIM, "\n" + _wrapped(one_line(line), indent, indent, width)) for line in details]
            if is_here:  # a long list scrolls to this mark, so it goes at the end that comes into view last
                lines.insert(len(lines) if self._downwards else 0, ("[SetCursorPosition]", ""))
            shown += [*lines, ("", "\n")]
        return shown[:-1]

    def foot(self, width: int) -> Fragments:
        question, count = self.question, len(self._questions())
        keys = [
            "↑↓ move",
            question.many and not question.here.placeholder and "space tick",
            question.offers_all and "a all",
            question.read and question.here is not ALL and "r read the scripts",
            count > 1 and "←→ question",
            "enter submit" if self._at + 1 == count else "enter next",
        ]
        # The no-break spaces keep each key with its meaning.
        hints = "  ".join(key.replace(" ", "\u00a0") for key in keys if key)
        error = [("ansired bold", _wrapped(self._error, "  ", "  ", width) + "\n")] if self._error else []
        return [("", "\n"), *error, (_DIM, _wrapped(hints, "  ", "  ", width).replace("\u00a0", " "))]


def _wrapped(text: str, first: str, later: str, width: int) -> str:
    return textwrap.fill(text, max(width - 1, 20), initial_indent=first, subsequent_indent=later)
