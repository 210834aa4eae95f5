"""Users' text, made safe to show and easy to compare."""

import re
import unicodedata

# Control characters move the cursor or start escape sequences; bidi overrides reorder what follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ACCENTS_AND_APOSTROPHES = re.compile(r"[\u0300-\u036f'`\u2018\u2019\u02bc]")
_WORD = re.compile(r"[^\s\x00-/:-@\[-`{-\xbf\u2000-\u206f\u3000-\u3003]+")
# Letters that Unicode does not decompose into a base and an accent.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})


def printable(text: str) -> str:
    """`text` with everything that a terminal would act on replaced by a visible escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def quoted(text: object) -> str:
    """A short, harmless copy of a value for an error message."""
    shown = printable(str(text)[:61])
    return f"'{shown[:60]}...'" if len(shown) > 60 else f"'{shown}'"


def fold(text: str) -> str:
    """The words of `text` without case, accents or punctuation. A name like "!!!" stays as it is."""
    plain = text.casefold()
    if not plain.isascii():
        plain = unicodedata.normalize("NFKD", plain).casefold().translate(_PLAIN_LETTERS)
    words = _WORD.findall(_ACCENTS_AND_APOSTROPHES.sub("", plain).replace("&", " and "))
    return " ".join(words or plain.split())


def tidy(text: str) -> str:
    """`text` with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())
