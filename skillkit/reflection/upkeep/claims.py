"""What a lesson asserts about a call, so that two lessons, or a lesson and a call, can be compared."""

import re
from typing import NamedTuple

from skillkit.reflection.draft import PATTERN_JOINER
from skillkit.reflection.hinting import CUE
from skillkit.reflection.masking import specimens_in
from skillkit.reflection.patterns.hints import hint_pattern
from skillkit.reflection.trace import Step

# Rules of different facets can hold at once: an amount is in cents, and also at most 50000.
_HINT_FACETS = {
    "most": r"at most|exceed|(?<!no )(?:less|fewer|shorter) than|no (?:more|longer) than|maximum|<",
    "least": r"at least|(?:greater|more|longer) than|minimum|>",
    "range": r"between \S*\d",
    "content": r"\b(?:contain|include|not|unique|future|past|before|after|exist\w*)\b",
    "form": r"one of|choose from|(?:valid|allowed|accepted|supported) \w+|\blike\b|such as|\be g\b|example|format"
    r"|followed by|(?:start|begin|end)s? with|prefix|yyyy|\biso\b|\bcode\b|match|digits|timestamp|uuid"
    r"|(?:number of|in) (?:cents|dollars|euros|\w*seconds|minutes|hours|days|\w*bytes|\w*grams)",
    "case": r"(?:upper|lower).?case",
    "type": r"\b(?:string|integer|number|boolean|array|list|object)\b",
}
_REPAIR_FACETS = {
    **dict.fromkeys(("upper", "lower"), "case"),
    **dict.fromkeys(("number", "string"), "type"),
    **dict.fromkeys(("affix", "date"), "form"),
    **dict.fromkeys(("add", "drop"), "presence"),
    "scale": "unit",
}
_SWAP = "swap"
# These hold whichever step meets them.
_ANY_STEP = ("command", "tool", "word", "path", "extension", "flag")
_CALLED = re.compile(r"\b(?:call|run)\w* ((?:`[^`]+`(?:, | or | and )?)+)", re.I)
_NAME = re.compile(r"`([^`\n]+)`|\b([a-z]+_\w+)")
_STATED = re.compile(r"`?(\w+)`? ((?:must|should) .+?)(?:\.\s|\.?$)", re.M)
_NUMBER = re.compile(
    r"(?:must|should) be (?:an? )?(?:(?:valid|positive|whole|bare|plain) )*(?:integer|number)\b", re.I
)
_MARK = re.compile(r"[A-Z]{2,}|\d+")


class Claim(NamedTuple):
    pattern: str
    # A correction's `how`, or "hint", "suggestion", or "stated" for a rule read from a lesson's own words.
    how: str
    facet: str
    # The argument, or for a flag the command.
    subject: str
    # Empty where it holds for any step.
    steps: frozenset[str]
    wrong: str = ""
    right: str = ""
    suffix: str = ""

    def is_about(self, step: Step) -> bool:
        return not self.steps or step.name in self.steps


def claims_in(pattern: str, text: str) -> list[Claim]:
    """From the patterns behind a lesson or, where a person or a model wrote it, from "X must be …"."""
    found = [claim for each in pattern.split(PATTERN_JOINER) if (claim := _claim(each, text))]
    if found or pattern.startswith("example:"):
        return found
    return [
        Claim(rule, "stated", facet, subject.lower(), steps, right=rule)
        for subject, rule in _STATED.findall(text)
        if (facet := _facet(rule.lower())) and (steps := _steps(text, subject))
    ]


def conflict(one: Claim, other: Claim) -> bool:
    """Whether an agent cannot follow both."""
    apart = one.steps and other.steps and one.steps.isdisjoint(other.steps)
    if one.pattern == other.pattern or apart:
        return False
    if one.facet != other.facet:
        return _has_letters_for_a_number(one, other) or _has_letters_for_a_number(other, one)
    if one.facet == _SWAP:
        if one.subject and other.subject and one.subject != other.subject:
            return False
        undone = one.wrong == other.right or other.wrong == one.right
        return undone or (one.wrong == other.wrong and one.right != other.right)
    if one.subject != other.subject:
        return False
    if "stated" in (one.how, other.how):
        # Free wording differs anyway, so only codes and figures can show that it means something else.
        first, second = (set(_MARK.findall(each.right)) for each in (one, other))
        return bool(first and second) and first.isdisjoint(second)
    if (one.how == "hint") != (other.how == "hint"):
        hint, repair = (one, other) if one.how == "hint" else (other, one)
        return (repair.right or repair.suffix or repair.how).lower() not in hint.right.lower().replace(
            "integer", "number"
        )
    return True


def _has_letters_for_a_number(form: Claim, kind: Claim) -> bool:
    """ "Like BUG-1000" and "an integer" differ in facet, yet no value is both."""
    if form.facet != "form" or form.subject != kind.subject:
        return False
    is_number = kind.how == "number" or (kind.how == "hint" and _NUMBER.match(kind.right))
    # A word with no digit, such as YYYYMMDD, describes a value and is not one.
    values = [each for each in specimens_in(form.right) if re.search(r"\d", each)]
    shown = [form.right] if form.how == "affix" else values
    return bool(is_number and shown) and all(re.match(r"[A-Za-z]", each) for each in shown)


def restates(claim: Claim, step: Step) -> bool:
    """Whether this step's error states the claim."""
    hint = step.fault.hint if step.fault else None
    if not hint or not claim.is_about(step):
        return False
    if claim.how == "stated":
        marks = set(_MARK.findall(claim.right))
        return claim.subject in hint.lower() and not marks.isdisjoint(_MARK.findall(hint))
    return hint_pattern(hint) == claim.pattern


def follows(claim: Claim, step: Step) -> bool | None:
    """Whether the call is written as the claim advises, or as it warns against. None if it is neither."""
    if not claim.is_about(step):
        return None
    if claim.facet == _SWAP:
        # One form may hold the other, as `uv run pytest` holds `pytest`.
        forms = sorted((claim.right, claim.wrong), key=len, reverse=True)
        return next((form == claim.right for form in forms if form and _uses(claim, step, form)), None)
    values = [value for name, value in step.arguments if name.lower() == claim.subject]
    if claim.facet == "presence":
        return bool(values) == (claim.how == "add")
    if not values:
        return None
    text = str(values[0])
    return {
        "upper": text == text.upper(),
        "lower": text == text.lower(),
        "number": not isinstance(values[0], str),
        "string": isinstance(values[0], str),
        "date": bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text)),
        "affix": text.startswith(claim.right) and text.endswith(claim.suffix)
        if claim.right or claim.suffix
        else None,
    }.get(claim.how)


def _uses(claim: Claim, step: Step, form: str) -> bool:
    if claim.how == "command":
        return step.words[:1] == tuple(form.split()[:1]) and set(form.split()) <= set(step.words)
    if claim.how == "tool":
        return step.name == form
    if claim.how == "rename":
        return form in dict(step.arguments)
    if claim.how == "value":
        return any(name.lower() == claim.subject and str(value) == form for name, value in step.arguments)
    if claim.how == "flag" and step.name.lower() != claim.subject:
        return False
    written = " ".join([*step.words, *(f"{name} {value}" for name, value in step.arguments)])
    start = "" if claim.how == "extension" else r"(?<![\w-])"
    return form in written and bool(re.search(rf"{start}{re.escape(form)}(?![\w-])", written))


def _claim(pattern: str, text: str) -> Claim | None:
    family, _, rest = pattern.partition(":")
    if family == "hint" and (cue := CUE.search(rest)):
        subject = re.sub(
            r"""^(?:the )?(?:argument|parameter|field) |['"`]""", "", rest[: cue.start()]
        ).strip()
        rule = rest[cue.start() :]
        if not subject or not (facet := _facet(rule)):
            return None
        # The pattern has lost its capitals, which the lesson's text still has.
        spelled = next((found for _, found in _STATED.findall(text) if hint_pattern(found)[5:] == rule), rule)
        return Claim(pattern, "hint", facet, subject, _steps(text, subject), right=spelled)
    if family == "suggestion":
        wrong, right = _pair(rest, text)
        return Claim(pattern, family, _SWAP, "", _steps(text, wrong, right), wrong, right)
    if family != "repair":
        return None
    how, _, rest = rest.partition(":")
    subject, _, rest = rest.partition(":")
    if how in _REPAIR_FACETS:
        _, right, suffix, *_ = [*rest.split(":"), "", ""]
        right = "YYYY-MM-DD" if how == "date" else right
        return Claim(
            pattern, how, _REPAIR_FACETS[how], subject.lower(), _steps(text, subject), "", right, suffix
        )
    wrong, right = _pair(rest, text)
    if how == "rename":
        subject, wrong = "", subject
    elif how == "flag" and (instead := re.search(r"use `([^`]+)`, not", text)):
        right = instead[1]
    steps = frozenset() if how in _ANY_STEP else _steps(text, subject, wrong, right)
    return Claim(pattern, how, _SWAP, subject.lower(), steps, wrong, right)


def _facet(rule: str) -> str | None:
    return next((facet for facet, words in _HINT_FACETS.items() if re.search(words, rule)), None)


def _pair(joined: str, text: str) -> tuple[str, str]:
    """Either half of "wrong:right" may hold a colon, as `npm run test:unit` does."""
    splits = [(joined[: colon.start()], joined[colon.end() :]) for colon in re.finditer(":", joined)]
    shown = (pair for pair in splits if all(f"`{half}`" in text for half in pair))
    return next(shown, splits[0] if splits else (joined, ""))


def _steps(text: str, *others: str) -> frozenset[str]:
    called = " ".join(_CALLED.findall(text)) or text
    names = {spanned or bare for spanned, bare in _NAME.findall(called)}
    return frozenset(name for name in names if name.lower() not in map(str.lower, others))
