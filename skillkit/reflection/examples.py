"""Worked cases: a task with its right answer, from a correction or, when asked for, from a passed attempt."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillkit.reflection.draft import Desk, Draft, quote_from
from skillkit.reflection.history import History, grouped
from skillkit.reflection.masking import GAP, is_private_argument, mask_prose, names_in
from skillkit.reflection.naming import hands_over
from skillkit.reflection.patterns.feedback import private_words, remark_on, without_private
from skillkit.reflection.trace import Step, Trace
from skillkit.skills.names import lesson_id
from skillkit.text import one_line

_LONGEST_TASK = 400
_LONGEST_REPLY = 400
# Part of a right answer is a wrong one, so a correction is kept whole or not at all.
_LONGEST_CORRECTION = 1200
_MOST_STEPS = 6
# Shares of words in common: enough to be the same question, and enough for one answer to stand for both.
_SAME_QUESTION = 0.85
_SAME_CASE = 0.6
_CASE = re.compile(r"^(?:When asked|Applies to)[^\"\n]*\"(.*)\"", re.M)
_ANSWER = re.compile(r"^Answer: (.*)", re.M)
_QUERY = re.compile(r"\W*(?:sql\s+)?(?:select|with)\b.*\b(?:from|where)\b", re.I)
_LITERAL = re.compile(r"'[^']*'|\"[^\"]*\"")
_KEEPS_NAME = "The answer repeats a name from the task. Check that it is no private person's."


class Case(NamedTuple):
    words: frozenset[str]
    answer: str

    @classmethod
    def of(cls, title: str, text: str) -> "Case":
        """Read back from a lesson's text, so that an example edited by hand counts as what it now says."""
        asked, answer = _CASE.search(text), _ANSWER.search(text)
        words = re.findall(r"\w+", (asked[1] if asked else title).lower())
        return cls(frozenset(words), answer[1].strip(" .").lower() if answer else "")


def is_covered(case: Case, known: Iterable[Case]) -> bool:
    for other in known:
        shared = len(case.words & other.words) / max(len(case.words | other.words), 1)
        if shared >= (_SAME_CASE if case.answer == other.answer else _SAME_QUESTION):
            return True
    return False


def examples(history: History, desk: Desk) -> Iterator[Draft]:
    """At most one for each task, hardest first: those teach the most."""
    tasks = grouped(history.traces, lambda each: each.task_key).values()
    for trials in sorted(tasks, key=_pass_rate):
        if draft := _from_correction(desk, trials) or _from_pass(desk, trials):
            yield draft


def _pass_rate(trials: list[Trace]) -> float:
    graded = [each.outcome for each in trials if each.outcome is not None]
    return sum(graded) / len(graded) if graded else 0.5


def _from_correction(desk: Desk, trials: list[Trace]) -> Draft | None:
    for trace in reversed(trials):
        remark = remark_on(trace)
        if remark.correction and remark.answer and (trace.outcome is not True or desk.settings.examples):
            if len(remark.answer) > _LONGEST_CORRECTION:
                return None
            quote = without_private(trace, remark.correction)
            return _draft(desk, trace, trials, quote, answer=_answer(trace, remark.answer), steps=[])
    return None


def _from_pass(desk: Desk, trials: list[Trace]) -> Draft | None:
    passed = [
        each for each in trials if each.outcome and not any(hands_over(step.name) for step in each.steps)
    ]
    if not desk.settings.examples or not (usable := [each for each in passed if each.answer or each.steps]):
        return None
    trace = min(usable, key=lambda each: len(each.steps))
    steps = list(dict.fromkeys(_spell(trace, step) for step in trace.steps if step.worked))[-_MOST_STEPS:]
    quote = one_line(without_private(trace, trace.task))
    reply = one_line(_answer(trace, trace.answer or ""), _LONGEST_REPLY)
    return _draft(desk, trace, trials, quote, answer=reply, steps=steps)


def _answer(trace: Trace, answer: str) -> str:
    """A name in an answer is the answer, unless the attempt shows it to be a customer's."""
    deals_with_people = any(is_private_argument(name) for step in trace.steps for name, _ in step.arguments)
    text = without_private(trace, answer) if deals_with_people else mask_prose(answer, names=False)
    return one_line(text)


def _question(trace: Trace, answer: str) -> str:
    """A name that a query looks up stays, or the example would teach inventing it."""
    literals = " ".join(_LITERAL.findall(answer)) if _QUERY.match(answer) else ""
    hidden = [name for name in names_in(trace.task) if not _spells_out(literals, name)]
    return one_line(mask_prose(trace.task, private_words(trace, hidden), names=False), _LONGEST_TASK)


def _spells_out(text: str, name: str) -> bool:
    return set(re.findall(r"\w+", text)).issuperset(name.split())


def _spell(trace: Trace, step: Step) -> str:
    if step.words:
        return mask_prose(" ".join(step.words))
    if step.family == "sql" and step.arguments:
        return one_line(mask_prose(str(step.arguments[0][1])))
    shown = (f"{name}={GAP if is_private_argument(name) else repr(value)}" for name, value in step.arguments)
    return one_line(without_private(trace, f"{step.name}({', '.join(shown)})"), 200)


def _draft(
    desk: Desk, trace: Trace, trials: list[Trace], quote: str, answer: str, steps: list[str]
) -> Draft | None:
    task = one_line(without_private(trace, trace.task), _LONGEST_TASK)
    if not task or not (steps or answer.strip(GAP)):
        return None
    title, text = desk.word("example", task=_question(trace, answer), answer=answer, steps=steps)
    return Draft(
        pattern=f"example:{lesson_id(task.lower())}",
        kind="example",
        title=title,
        text=text,
        quotes=(quote_from(trace, quote),),
        support=1,
        family="example",
        flags=(_KEEPS_NAME,) if any(_spells_out(answer, name) for name in names_in(trace.task)) else (),
        difficulty=1 + round(4 * (1 - _pass_rate(trials))),
    )
