"""The spellings under which two sources may list one work or one person."""

import re

from peermf.data.text import fold

_YEAR = re.compile(r"\s*\([12]\d{3}(?:[-\u2013]\d{0,4} ?)?\)\s*$")
_ARTICLE_LAST = re.compile(r"(.*), (the|an?|l[aeo]s?|l'|el|il|un[ae]?|der|die|das|de[nt]?|het|os?|en)", re.I)
_BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]")
_EDITION = re.compile(r" - [^-]*\b(remaster(ed)?|version|edit|mono|stereo)\b.*", re.I)
_CREDITS = re.compile(r"[,;/&]|\b(?:and|with|feat|ft|featuring)\b", re.I)


def title_key(title: str) -> str:
    """Alike for "Usual Suspects, The (1995)" and "The Usual Suspects"."""
    title = _YEAR.sub("", title).strip()
    if moved := _ARTICLE_LAST.fullmatch(title):
        title = f"{moved[2]} {moved[1]}"
    return fold(title).replace(" ", "")


def short_key(title: str) -> str:
    """The key without a series, an edition or another title in brackets."""
    return title_key(_EDITION.sub("", _BRACKETS.sub("", title)))


def alias_keys(title: str) -> list[str]:
    """The other titles that MovieLens gives in brackets: "Seven (a.k.a. Se7en) (1995)"."""
    return [title_key(alias.removeprefix("a.k.a. ")) for alias in _BRACKETS.findall(_YEAR.sub("", title))]


def same_creator(one: str, other: str) -> bool:
    """In either order of names, and when one side credits several people."""
    return _name_key(one) in _credited(other) or _name_key(other) in _credited(one)


def _name_key(name: str) -> str:
    return " ".join(sorted(word for word in fold(name).split() if word not in ("the", "and")))


def _credited(credit: str) -> set[str]:
    return {_name_key(name) for name in (credit, *_CREDITS.split(credit)) if name.strip()}
