"""Reads the form of a number from an error such as "must be SO- and the number, like SO-1000"."""

import re
from collections.abc import Collection, Iterable

from skillkit.reflection.corrections import Correction
from skillkit.reflection.masking import specimens_in, without_specimens
from skillkit.reflection.trace import Value

_PREFIX = r"[A-Z]+|(?:[A-Za-z]+[_/:#-])+"
_SUFFIX = r"[_/:-]?[A-Za-z]+"
# With fewer digits it is more likely a name (`utf-8`, `V2`), and a leading zero may ask for a width.
_SHOWN = re.compile(rf"({_PREFIX})[1-9]\d{{2,}}({_SUFFIX})?")
_SENT = re.compile(rf"(#|{_PREFIX})?\d+({_SUFFIX})?")
_NEGATION = re.compile(r"\b(?:not?|never|without|instead|rather)\b|n't", re.I)


def stated_affix(
    argument: str, hint: str, refused: Iterable[Value], repairs: Collection[Correction]
) -> Correction | None:
    """What must surround the number, where most refused values were a number in another form."""
    forms = {_form(_SHOWN, each) for each in specimens_in(hint)}
    if len(forms) != 1 or (form := forms.pop()) is None or _NEGATION.search(hint):
        return None
    sent = [_form(_SENT, str(value)) for value in refused]
    if 2 * sum(each not in (None, form) for each in sent) <= len(sent):
        return None
    affix = Correction("affix", argument, right=form[0], suffix=form[1])
    if seen := {each for each in repairs if each.how == "affix" and each.subject == argument}:
        return affix if seen == {affix} else None
    # A specimen alone may show one prefix of many, as "a flight, like BA123" does.
    words = {word.strip("'\"`(),.;") for word in without_specimens(hint).split()}
    offers_others = "or" in words or any(re.fullmatch(_PREFIX, word) for word in words - set(form))
    return affix if words.issuperset(filter(None, form)) and not offers_others else None


def _form(pattern: re.Pattern[str], text: str) -> tuple[str, ...] | None:
    found = pattern.fullmatch(text)
    return found.groups("") if found else None
