"""Later attempts that speak against a lesson replace its words. It keeps its id."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from skillkit.reflection.corrections import repairs_in
from skillkit.reflection.draft import Desk, Draft
from skillkit.reflection.examples import Case, examples
from skillkit.reflection.history import Fetch, History, in_time_order
from skillkit.reflection.knowledge import Held
from skillkit.reflection.masking import has_gap
from skillkit.reflection.patterns import distinct_drafts
from skillkit.reflection.patterns.feedback import feedback_rules, remark_on
from skillkit.reflection.patterns.hints import hints
from skillkit.reflection.patterns.repairs import renamed_in_sql, repairs
from skillkit.reflection.trace import Trace, trace_of
from skillkit.reflection.upkeep.claims import Claim, claims_in, conflict, follows, restates
from skillkit.skills.names import lesson_id
from skillkit.skills.similarity import Likeness, compare
from skillkit.text import one_line

_CLAIMING = (hints, repairs, renamed_in_sql)
_TOOLS_USED = re.compile(r"\AWhen you work with .*:\n")
_UNORDERED = "The attempts behind the old wording are not in this store. Check that these ones are newer."


class Revision(NamedTuple):
    held: Held
    draft: Draft


@dataclass
class Reviser:
    """Weighs lessons and drafts against one scope's attempts, which are in order of time."""

    history: History
    desk: Desk
    fetch: Fetch

    def revisions(self, lessons: list[Held], drafts: list[Draft], cases: list[Draft]) -> Iterator[Revision]:
        """`drafts` and `cases` are the lessons and the examples that the whole history supports."""
        corrections = self._latest_corrections(cases)
        told = [each for each in drafts if each.pattern.startswith("feedback:")]
        for held in lessons:
            if held.lesson.kind == "example":
                draft = self._corrected(held, corrections)
            else:
                draft = self._overtaken(held) or self._countermanded(held, told)
            if draft and (doubts := self._doubts_of_order(held, draft)) is not None:
                flags = (*draft.flags, *doubts, *self._losses(held, draft))
                yield Revision(held, replace(draft, flags=flags))

    def clash(self, ones: list[Claim], others: list[Claim]) -> bool:
        return any(conflict(one, other) and not self._coexist(one, other) for one in ones for other in others)

    def outdated(self, drafts: list[Draft]) -> Iterator[tuple[Draft, Draft]]:
        """Each draft that must give way to another, with that other: the later, or else the better supported."""
        claims = [claims_in(each.pattern, each.text) for each in drafts]
        for at, one in enumerate(drafts):
            for other, theirs in zip(drafts[:at], claims, strict=False):
                if self.clash(claims[at], theirs):
                    ranks = [(self._outlasts(a, b), a.support) for a, b in ((one, other), (other, one))]
                    yield (other, one) if ranks[0] > ranks[1] else (one, other)

    def last_support(self, held: Held) -> int:
        """The position of the last attempt that bears the lesson out, or -1."""
        claims = claims_in(held.evidence.pattern, held.lesson.text)
        cited = self.history.last_of(each.attempt for each in held.evidence.quotes)
        later = range(len(self.history.traces) - 1, cited, -1) if claims else ()
        return next((at for at in later if self._bears_out(self.history.traces[at], claims)), cited)

    def _bears_out(self, trace: Trace, claims: list[Claim]) -> bool:
        patterns = {each.pattern for each in claims}
        for step in trace.steps:
            if any(restates(each, step) or (step.worked and follows(each, step)) for each in claims):
                return True
            recovery = self.history.recoveries.get(step)
            if recovery and any(each.correction.pattern in patterns for each in repairs_in(recovery)):
                return True
        return False

    def _coexist(self, one: Claim, other: Claim) -> bool:
        """Two rules that single attempts run into, one after the other, are both in force."""
        first, second = (
            {each.trace for each in self.history.misuses if restates(claim, each.step)}
            for claim in (one, other)
        )
        return len({each.task_key for each in first & second}) >= self.desk.settings.min_tasks

    def _outlasts(self, one: Draft, other: Draft) -> bool:
        last = self.history.last_of(trace.id for trace, _ in other.seen)
        later = {trace.task_key for trace, _ in one.seen if self.history.positions[trace.id] > last}
        return len(later) >= self.desk.settings.min_tasks

    def _overtaken(self, held: Held) -> Draft | None:
        if not (claims := claims_in(held.evidence.pattern, held.lesson.text)):
            return None
        last = self.last_support(held)
        trouble = [
            each
            for each in self.history.misuses
            if self.history.positions[each.trace.id] > last
            and any(claim.is_about(each.step) for claim in claims)
        ]
        if not self.desk.recurs(trouble):
            return None
        later = History(self.history.traces[self.history.positions[trouble[0].trace.id] :])
        rivals = [
            each
            for each in distinct_drafts(later, self.desk, _CLAIMING)
            if self.clash(claims, claims_in(each.pattern, each.text))
        ]
        beaten = [loser for loser, _ in Reviser(later, self.desk, self.fetch).outdated(rivals)]
        draft = next((each for each in rivals if each not in beaten), None)
        return None if draft is None or _already_says(held, draft) else draft

    def _countermanded(self, held: Held, told: list[Draft]) -> Draft | None:
        against = [
            each
            for each in told
            if not each.narrowed and compare_advice(each.text, held.lesson.text) == "contradiction"
        ]
        if not against:
            return None
        agreeing = (each for each in told if compare_advice(each.text, held.lesson.text) == "duplicate")
        last = self.history.last_of(trace.id for each in agreeing for trace, _ in each.seen)
        later = History(self.history.traces[max(last, self.last_support(held)) + 1 :])
        patterns = {each.pattern for each in against}
        return next((each for each in feedback_rules(later, self.desk) if each.pattern in patterns), None)

    def _latest_corrections(self, cases: list[Draft]) -> dict[frozenset[str], Draft]:
        ordered = sorted(cases, key=lambda each: self.history.positions[each.quotes[0].attempt])
        return {
            Case.of(each.title, each.text).words: each
            for each in ordered
            if remark_on(self._trace(each)).correction
        }

    def _corrected(self, held: Held, corrections: dict[frozenset[str], Draft]) -> Draft | None:
        case = Case.of(held.lesson.title, held.lesson.text)
        draft = corrections.get(case.words) or self._masked_otherwise(held, case, corrections)
        if draft is None or not case.answer or Case.of(draft.title, draft.text).answer == case.answer:
            return None
        # Questions about different records read alike once they are masked.
        same_task = self._trace(draft).task_key in {each.task_key for each in self._cited(held)}
        is_later = self.history.positions[draft.quotes[0].attempt] > self.last_support(held)
        return draft if is_later and (same_task or not has_gap(draft.text)) else None

    def _masked_otherwise(
        self, held: Held, case: Case, corrections: dict[frozenset[str], Draft]
    ) -> Draft | None:
        """The same task's correction, where only one of the two questions keeps a name."""
        alike = [
            draft
            for words, draft in corrections.items()
            if draft.pattern == held.evidence.pattern and (words < case.words or case.words < words)
        ]
        cited = {each.task_key for each in self._cited(held)} if alike else set()
        return next((draft for draft in alike if self._trace(draft).task_key in cited), None)

    def _trace(self, draft: Draft) -> Trace:
        return self.history.traces[self.history.positions[draft.quotes[0].attempt]]

    def _cited(self, held: Held) -> list[Trace]:
        """The attempts that the lesson quotes, from the store where this run did not read them."""
        quoted, positions = {each.attempt for each in held.evidence.quotes}, self.history.positions
        unread = quoted - positions.keys()
        stored = [trace_of(each) for each in self.fetch(unread)] if unread else []
        return stored + [
            self.history.traces[at] for at in sorted(positions[each] for each in quoted - unread)
        ]

    def _doubts_of_order(self, held: Held, draft: Draft) -> tuple[str, ...] | None:
        """None where the draft's attempts are the older ones, as when an old file is read again."""
        old, new = ({each.attempt for each in quotes} for quotes in (held.evidence.quotes, draft.quotes))
        if old <= self.history.positions.keys():
            return ()
        order = [each.id for each in in_time_order(self.fetch(old | new))]
        if not old.isdisjoint(order):
            return () if order[-1] in new else None
        # An id is made from a lesson's first pattern, so this draft is what the lesson used to say.
        was_replaced = draft.pattern != held.evidence.pattern and held.lesson.id == lesson_id(
            draft.pattern, str(held.scope)
        )
        return None if was_replaced else (_UNORDERED,)

    def _losses(self, held: Held, draft: Draft) -> Iterator[str]:
        """What the reviewer may want to keep: words that no pattern wrote, and steps that were not seen again."""
        earlier = self.history.traces[: self.last_support(held) + 1]
        drafted = [draft, *self._redrafts(held, self._cited(held)), *self._redrafts(held, earlier)]
        ours = {_without_counts(line) for each in drafted for line in (each.title, *each.text.split("\n"))}
        lines = (held.lesson.title, *held.lesson.text.split("\n"))
        if theirs := [line for line in lines if line.strip() and _without_counts(line) not in ours]:
            words = one_line(" ".join(theirs), 300)
            yield f'This replaces words that may have been written by hand. Keep what still holds: "{words}"'
        named = {step for each in claims_in(held.evidence.pattern, held.lesson.text) for step in each.steps}
        if left := sorted(named.intersection(self.history.calls) - set(draft.steps)):
            yield f"The old wording also covered {', '.join(left)}, for which nothing is known to have changed."

    def _redrafts(self, held: Held, traces: list[Trace]) -> Iterable[Draft]:
        if held.lesson.kind == "example":
            same = {each.task_key for each in self._cited(held)}
            return examples(History([each for each in traces if each.task_key in same]), self.desk)
        history = History(traces)
        return (each for pattern in (*_CLAIMING, feedback_rules) for each in pattern(history, self.desk))


def compare_advice(one: str, other: str) -> Likeness:
    return compare(advice_in(one), advice_in(other))


def advice_in(text: str) -> str:
    """A lesson from feedback, without the line of tools that its attempts happened to use."""
    return _TOOLS_USED.sub("", text)


def _already_says(held: Held, draft: Draft) -> bool:
    """A person may have brought the lesson up to date before reflection did."""
    new, old, said = (
        set(re.findall(r"[^\s.,;:`]+", text.lower()))
        for text in (draft.pattern, held.evidence.pattern, held.lesson.text)
    )
    news = new - old - {"hint", "repair", "suggestion"}
    return bool(news) and news <= said and not old - new - {"hint", "repair", "suggestion"} <= said


def _without_counts(line: str) -> str:
    line = re.sub(r"(?<=this change fixed ).*", "", line.strip())
    return re.sub(r"\b(?:(?:on|in) )?\d[\d,]* (?:call|task|transcript)s?\b", "#", line)
