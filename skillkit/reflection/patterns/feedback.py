"""An instruction in a grader's or an expert's feedback. One is enough, because someone meant it."""

import re
from collections.abc import Iterator

from skillkit.reflection.draft import Desk, Draft, one_per_task
from skillkit.reflection.history import History, commonest, grouped
from skillkit.reflection.masking import has_gap, mask_prose, names_in, private_values
from skillkit.reflection.remarks import Remark, read_remark
from skillkit.reflection.trace import Trace
from skillkit.skills.names import lesson_id
from skillkit.text import one_line

_USER_LABEL = "user"


def feedback_rules(history: History, desk: Desk) -> Iterator[Draft]:
    remarks = [(trace, remark) for trace in history.traces if (remark := remark_on(trace)).instruction]
    for (words, user), same in grouped(remarks, _subject).items():
        traces = [trace for trace, _ in same]
        first, remark = same[0]
        tasks = len({each.task_key for each in traces})
        calls = [step for trace in traces for step in trace.steps]
        steps = tuple(commonest(step.name for step in calls))
        general = remark.conditional or bool(user)
        seen = tuple((each, one_line(without_private(each, each.feedback or ""))) for each in traces)
        title, text = desk.word(
            "feedback",
            instruction=remark.instruction,
            # Task text goes into git only where the user has asked for that.
            task=one_line(without_private(first, first.task), 120)
            if desk.settings.examples and not general
            else None,
            steps=() if general else steps,
            tasks=tasks,
        )
        yield Draft(
            pattern=f"feedback:{lesson_id(words)}",
            kind="fact" if remark.is_fact else "rule",
            title=title,
            text=text,
            quotes=one_per_task(seen),
            # A person's word outranks a pattern seen as often.
            support=2 * tasks + 1,
            steps=steps,
            family=commonest(step.family for step in calls)[0] if calls else "task",
            narrowed={_USER_LABEL: user} if user else {},
            seen=seen,
        )


def remark_on(trace: Trace) -> Remark:
    # The feedback on a crash is its error message.
    if not trace.feedback or trace.agent_error:
        return Remark()
    remark = read_remark(trace.feedback, passed=trace.outcome is True)
    # An instruction about one customer or record is no lesson, and would not make sense once masked.
    is_general = not remark.instruction or not has_gap(without_private(trace, remark.instruction))
    return remark if is_general else remark._replace(instruction=None)


def without_private(trace: Trace, text: str) -> str:
    """`text` without what identifies a person, including whatever the attempt's calls sent as a name or key."""
    return mask_prose(text, private_words(trace, names_in(trace.task)))


def private_words(trace: Trace, names: list[str]) -> list[str]:
    sent = (value for step in trace.steps for value in private_values(step.arguments))
    named = (part for name in names for part in (name, *name.split()))
    return [value for value in (*sent, *named) if len(value) > 2]


def _subject(pair: tuple[Trace, Remark]) -> tuple[str, str | None]:
    trace, remark = pair
    words = " ".join(re.findall(r"\w+", (remark.instruction or "").lower()))
    return words, trace.labels.get(_USER_LABEL) if remark.is_preference else None
