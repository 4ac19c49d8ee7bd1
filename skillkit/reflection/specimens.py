"""Reads the form of a number from an error's specimen, such as "like SO-1000"."""

import re
from collections.abc import Iterable

from skillkit.reflection.corrections import Correction
from skillkit.reflection.masking import specimens_in
from skillkit.reflection.trace import Value

_PREFIX = r"#|[A-Z]+|(?:[A-Za-z]+[_/:#-])+"
# With fewer digits it is more likely a name (`utf-8`, `V2`), and a leading zero may ask for a width.
_SHOWN = re.compile(rf"({_PREFIX})[1-9]\d{{2,}}([_/:-]?[A-Za-z]+)?")
_SENT = re.compile(rf"({_PREFIX})?\d+([_/:-]?[A-Za-z]+)?")


def stated_affix(argument: str, hint: str, refused: Iterable[Value]) -> Correction | None:
    """What surrounds the number, if the specimens agree and most refused values were a number in another form."""
    forms = {_form(_SHOWN, each) for each in specimens_in(hint)}
    if len(forms) != 1 or (form := forms.pop()) is None:
        return None
    sent = [_form(_SENT, str(value)) for value in refused]
    if 2 * sum(each not in (None, form) for each in sent) <= len(sent):
        return None
    return Correction("affix", argument, right=form[0], suffix=form[1])


def _form(pattern: re.Pattern[str], text: str) -> tuple[str, ...] | None:
    found = pattern.fullmatch(text)
    return found.groups("") if found else None
