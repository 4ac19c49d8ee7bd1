"""An error in which the environment says what it accepts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rapidfuzz import process

from skillkit.reflection.corrections import Correction, Repair, blames, specimen
from skillkit.reflection.draft import Desk, Draft
from skillkit.reflection.history import History, Sighting, commonest, grouped, task_count
from skillkit.reflection.masking import GAP, has_gap, is_private_argument, mask
from skillkit.reflection.patterns.repairs import sound_repairs
from skillkit.reflection.specimens import stated_affix
from skillkit.reflection.trace import Value

_SUGGESTION = re.compile(r"""did you mean(?: this\?|:)? *['"`]?([^\s'"`?]+)""", re.I)
_SUBJECT = re.compile(r"""^(?:(?:the )?(?:argument|parameter|field) )?['"`]?([\w.]+)['"`]?(?=:? )""", re.I)
_OFFERS_CHOICE = re.compile(r"one of|\bcode\b")


def hints(history: History, desk: Desk) -> Iterator[Draft]:
    hinted = [each for each in history.misuses if each.fault.hint]
    for hint, failures in grouped(hinted, _hint).items():
        if not hint or not desk.recurs(failures):
            continue
        found = sound_repairs(history, failures)
        # For a command or a file, the repair that worked says more than the hint does.
        if failures[0].step.family in ("shell", "files") and desk.recurs(
            each.recovery.failure for each in found
        ):
            continue
        if not _SUGGESTION.search(hint):
            yield _statement(desk, hint, failures, found)
        elif draft := _suggestion(desk, hint, failures):
            yield draft


def hint_pattern(hint: str) -> str:
    return "hint:" + " ".join(re.findall(r"[^\s.,;:]+", hint.lower()))


def _hint(failure: Sighting) -> str:
    """The hint, or nothing where it turns on a value of this task or on the agent's own code."""
    hint = failure.fault.hint or ""
    if _SUGGESTION.search(hint):
        return "" if re.search(r"(?:Name|Attribute|Import)Error", failure.fault.line) else hint
    runs_code = failure.step.family == "shell" and re.match(
        r"(?:Type|Value|Syntax|Key)Error", failure.fault.line
    )
    return "" if runs_code or has_gap(hint) or len(hint) > 240 else hint


def _statement(desk: Desk, hint: str, failures: list[Sighting], found: list[Repair]) -> Draft:
    arguments = {name for each in failures for name, _ in each.step.arguments}
    opening = _SUBJECT.match(hint)
    argument = opening[1] if opening and opening[1] in arguments else None
    usual = next(
        (
            same[0]
            for same in grouped(found, lambda each: each.correction).values()
            if desk.recurs(each.recovery.failure for each in same)
        ),
        None,
    )
    # One mended value shows how to choose from a list that the hint only names.
    chosen = [
        each.correction for each in found if each.correction.how == "value" and _OFFERS_CHOICE.search(hint)
    ]
    fix = usual.correction if usual else None
    seen = [each.correction for each in found]
    stated = stated_affix(argument, hint, _sent(failures, argument), seen) if argument else None
    return desk.draft_from(
        "hint",
        hint_pattern(hint),
        failures,
        kind="fact",
        argument=argument,
        statement=hint[opening.end() :].lstrip(": ") if opening and argument else hint,
        chosen=commonest(chosen)[:2],
        fix=fix or stated,
        specimen=specimen(usual) if usual else None,
        call=_call(failures, stated) if stated and fix in (None, stated) else None,
    )


def _sent(failures: list[Sighting], argument: str) -> list[Value]:
    return [value for each in failures for name, value in each.step.arguments if name == argument]


def _call(failures: list[Sighting], affix: Correction) -> str | None:
    """The whole call with a blank for the number, since small models copy a specimen or a fragment as it is."""
    steps = [each.step for each in failures]
    if len({step.name for step in steps}) > 1 or any(step.family != "tool" or step.nested for step in steps):
        return None
    others = ", ..." if any(len(step.arguments) > 1 for step in steps) else ""
    return f'{steps[0].name}({affix.subject}="{affix.right}<number>{affix.suffix}"{others})'


def _suggestion(desk: Desk, hint: str, failures: list[Sighting]) -> Draft | None:
    suggested = _SUGGESTION.search(hint)
    assert suggested is not None
    right = suggested[1].rstrip(".")
    mistakes = [(wrong, each) for each in failures if (wrong := _mistaken_word(each, right))]
    if not mistakes or GAP in right:
        return None
    wrong = commonest(word for word, _ in mistakes)[0]
    same = [each for word, each in mistakes if word == wrong]
    if task_count(same) < desk.settings.min_tasks or mask(wrong) != wrong or wrong == right:
        return None
    draft = desk.draft_from(
        "suggestion", f"suggestion:{wrong}:{right}", same, "fact", wrong=wrong, right=right
    )
    return replace(draft, failing_token=wrong, working_token=right)


def _mistaken_word(failure: Sighting, right: str) -> str | None:
    """What the agent wrote that the suggestion corrects."""
    step = failure.step
    written = [*step.words]
    for name, value in step.arguments:
        if is_private_argument(name) and blames(step, name, value):
            return None
        written += [name, *re.findall(r"[\w./-]+", str(value))]
    tails = [word if "/" in right else word.rsplit("/", 1)[-1] for word in written]
    echoed = [word for word in tails if word in failure.fault.line and word != right]
    best = process.extractOne(right, echoed or tails, score_cutoff=30 if echoed else 70)
    return best[0] if best else None
