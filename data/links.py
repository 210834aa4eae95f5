"""Outside ids in one spelling, "scheme:id", so that two sources can be compared."""

import re
from urllib.parse import quote

ARTIST_LINK = "artist-"
"""Goes before a link that names a track's artist."""

_PATTERNS = {
    "imdb": re.compile(r"(?:^|tt)(\d+)(?:\.0)?(?:$|/)"),
    "letterboxd": re.compile(r"([^/\s]+)/?$"),
    "spotify": re.compile(r"(\w+)(?:\?.*)?$"),
    "mbid": re.compile(r"([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"),
}
_NUMBER = re.compile(r"^(\d+)(?:\.0)?$")
_SHAPES = re.compile(
    r"(?P<imdb>tt\d{7,})|(?P<isbn>(97[89])?\d{9}[\dX])|(?P<mbid>[0-9a-f-]{36})|(?P<spotify>spotify:track:\w+)"
)


def link(scheme: str, text: str) -> str:
    """An id, or an address that holds one, as a link. "" if it is neither."""
    if not text or len(text) > 200:
        return ""
    if scheme == "isbn":
        return _isbn(text)
    found = _PATTERNS.get(scheme, _NUMBER).search(text)
    if not found:
        return ""
    name = {"imdb": f"tt{found[1].lstrip('0'):0>7}", "mbid": found[1].lower()}.get(scheme, found[1])
    return f"{scheme}:{name}"


def link_by_shape(item_id: str) -> str:
    """The link that an id of a catalogue or a plain table is, if its shape leaves no doubt."""
    found = _SHAPES.fullmatch(item_id)
    return link(found.lastgroup, item_id) if found and found.lastgroup else ""


def own_link(item_id: str, scheme: str = "id") -> str:
    """A link to the catalogue's own id, which may hold spaces."""
    return f"{scheme}:{quote(item_id, safe='')}" if item_id else ""


def joined(*links: str) -> str:
    return " ".join(dict.fromkeys(filter(None, links)))


def _isbn(text: str) -> str:
    """Always in 13 digits. Spreadsheets drop an ISBN-10's leading zeros, and round long ones to 9.78E+12."""
    digits = re.sub(r'\.0$|[-="\s]', "", text).upper()
    if re.fullmatch(r"97[89]\d{10}", digits):
        return f"isbn:{digits}"
    if not re.fullmatch(r"\d{6,9}[\dX]", digits):
        return ""
    body = f"978{digits[:-1]:0>9}"
    check = -sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(body)) % 10
    return f"isbn:{body}{check}"
