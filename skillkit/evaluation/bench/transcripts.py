"""Past attempts as text, for the learners that keep them as they were."""

import json

from skillkit.attempts.attempt import Attempt, Call
from skillkit.attempts.text_calls import calls_of_any_kind
from skillkit.text import one_line

HISTORY_HEADING = "Your earlier jobs, oldest first."
SEPARATOR = "\n\n"
_LONGEST_PART = 1200
_MOST_CALLS = 6


def transcript(attempt: Attempt) -> str:
    """All that followed the task. What came before the first reply holds the context, so it is left out."""
    lines = [f"Task: {attempt.task}"]
    replied = False
    for message in attempt.messages:
        role = message.get("role")
        replied = replied or role == "assistant"
        if not replied or role in ("system", "developer"):
            continue
        if content := message.get("content"):
            lines.append(f"{str(role).capitalize()}: {content}")
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            lines.append(f"Call: {function.get('name')}({function.get('arguments')})")
    return "\n".join([*lines, *_verdict(attempt)])


def case(attempt: Attempt) -> str | None:
    """The task with what is known of its answer. A wrong answer is left out, since small models copy it."""
    calls = calls_of_any_kind(attempt)
    lines = []
    if attempt.outcome:
        worked = [each for each in calls if not each.error and not each.refused][-_MOST_CALLS:]
        lines += [f"Call: {_with_keywords(each)}" for each in worked]
        last = attempt.messages[-1] if attempt.messages else {}
        if last.get("role") == "assistant" and last.get("content"):
            lines.append(f"Answer: {last['content']}")
    elif not attempt.feedback:
        errors = dict.fromkeys(f"{each.tool} failed: {each.result}" for each in calls if each.error)
        lines += list(errors)[-_MOST_CALLS:]
    if attempt.feedback:
        lines.append(f"Feedback: {attempt.feedback}")
    if not lines:
        return None
    return "\n".join(one_line(line, _LONGEST_PART) for line in (f"Task: {attempt.task}", *lines))


def _with_keywords(call: Call) -> str:
    """As skillkit's own examples show a call. Shown a JSON object, a small model sends it as one argument."""
    if call.arguments is None:
        return f"{call.tool}({call.raw_arguments})"
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in call.arguments.items())
    return f"{call.tool}({', '.join(shown)})"


def _verdict(attempt: Attempt) -> list[str]:
    outcome = [] if attempt.outcome is None else [f"Outcome: {'passed' if attempt.outcome else 'failed'}"]
    return [*outcome, f"Feedback: {attempt.feedback}"] if attempt.feedback else outcome
