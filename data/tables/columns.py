"""What people call each kind of column. Within a role, an earlier name wins."""

import re
import unicodedata


def _with_ids(nouns: str) -> list[str]:
    return [noun + suffix for suffix in ("id", "idx", "key", "no", "") for noun in nouns.split()]


_THINGS = "item movie film book product track song recording album game anime video show business artist"

USER = [
    *_with_ids("user customer cust member reviewer person profile visitor reader listener"),
    "uid",
    "username",
]
ITEM_ID = [
    *(name for name in _with_ids(_THINGS) if name not in _THINGS.split()),
    "item",
    "iid",
    "asin",
    "sku",
]
TITLE = [
    *("title", "primarytitle", "name"),
    *(thing + suffix for thing in _THINGS.split()[:-1] for suffix in ("title", "name", "")),
]
CREATOR = ["creator", "author", "authors", "bookauthor", "artist", "artistname", "artists", "director"]
YEAR = ["year", "releaseyear", "originalpublicationyear", "yearofpublication", "yearpublished", "startyear"]
LINKS = {
    "imdb": ["imdbid", "imdb", "const", "tconst", "imdburl"],
    "tmdb": ["tmdbid", "tmdb"],
    "isbn": ["isbn13", "isbn", "isbn10"],
    "goodreads": ["goodreadsbookid", "goodreadsid", "goodreads"],
    "letterboxd": ["letterboxduri", "letterboxdurl", "letterboxd"],
    "mbid": ["mbid", "recordingmbid", "trackmbid", "musicbrainzid", "artistmbid"],
    "spotify": ["spotifytrackuri", "spotifyuri", "spotifyid", "trackuri"],
}
OUTSIDE_ID = [name for names in LINKS.values() for name in names]
ITEM = [*ITEM_ID, *OUTSIDE_ID, *TITLE, "artist", "artistname"]
RATING = [
    "myrating",
    "yourrating",
    "userrating",
    "rating",
    "ratings",
    "bookrating",
    "myscore",
    "stars",
    "score",
    "overall",
    "rate",
]
COUNT = [
    "count",
    "plays",
    "playcount",
    "listens",
    "listencount",
    "scrobbles",
    "weight",
    "views",
    "clicks",
    "quantity",
]
VALUE = ["value"]
"""A rating or a count: the numbers decide."""
TIME = [
    "timestamp",
    "time",
    "ts",
    "datetime",
    "unixtime",
    "unixreviewtime",
    "ratedat",
    "daterated",
    "createdat",
    "date",
]

KNOWN = frozenset(
    [
        *USER,
        *ITEM,
        *CREATOR,
        *YEAR,
        *RATING,
        *COUNT,
        *VALUE,
        *TIME,
        "id",
        "position",
        "uts",
        "friendid",
        "source",
        "target",
    ]
)


def plain_name(header: str) -> str:
    """A column's name without case, spaces, punctuation, a unit in brackets or RecBole's type."""
    name = unicodedata.normalize("NFKC", header).lower()
    return re.sub(r":(token|float)(_seq)?\s*$|(?<=\w)\s*[(\[].*[)\]]\s*$|[\W_]", "", name)
