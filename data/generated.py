"""Made-up data with planted tastes, for the demo, tests and benchmarks."""

from itertools import product

import numpy as np

from peermf.data.catalogue import Catalogue
from peermf.data.errors import DataError
from peermf.data.interactions import Interactions

GENRES = {
    "Space": ("Orbit of|Signal from|Last Ship to|Moons of|Escape from", "Vega|Titan|Andromeda|Kepler|Orion"),
    "Crime": (
        "Murder at|The Thief of|Alibi at|Shadows over|The Case of",
        "Pier Nine|Fog Lane|Crow Hall|Dock Street|Gull Inn",
    ),
    "Romance": (
        "Letters from|A Summer in|Two Hearts in|A Waltz in|Kisses from",
        "Lisbon|Verona|Provence|Kyoto|Capri",
    ),
    "Western": (
        "Riders of|Showdown at|Sheriff of|Dust over|The Trail to",
        "Red Mesa|Dry Gulch|Coyote Pass|Tin Creek|Mule Ridge",
    ),
}
_STRAY_CHANCE = 0.3
_TASTES = 8
_USERS_PER_BATCH = 20_000


def taste_groups(users: int, seed: int = 0) -> tuple[Interactions, Catalogue]:
    """100 invented films in four genres. User number u likes genre u mod 4, and may stray once."""
    rng = np.random.default_rng(seed)
    titles = {
        f"{genre.lower()}-{number}": f"{start} {place} ({genre})"
        for genre, (starts, places) in GENRES.items()
        for number, (start, place) in enumerate(product(starts.split("|"), places.split("|")), 1)
    }
    size = len(titles) // len(GENRES)
    rows: list[tuple[object, ...]] = []
    for user in range(users):
        first = user % len(GENRES) * size
        liked = first + rng.choice(size, rng.integers(15, 19), replace=False)
        rows += [(user, item, rng.integers(4, 6)) for item in liked]
        if rng.random() < _STRAY_CHANCE:
            rows.append((user, (first + rng.integers(size, len(titles))) % len(titles), 3))
    user_index, item_index, ratings = np.array(rows, np.int32).reshape(-1, 3).T.copy()
    data = Interactions(
        _names("user", users),
        list(titles),
        user_index,
        item_index,
        ratings.astype(np.float32),
        format="generated",
    )
    return data, Catalogue(titles, list(titles.values()))


def genre_of(item_id: str) -> str:
    """The genre of an item of `taste_groups`."""
    return item_id.partition("-")[0].capitalize()


def synthetic(users: int, items: int, per_user: int, seed: int = 0) -> Interactions:
    """`per_user` ratings from 1 to 5 for each user.

    Each user mixes two of eight tastes, and each taste is a long-tailed distribution over the items, so the
    chance of a pair has rank eight. Ratings are higher within the user's tastes.
    """
    if min(users, per_user) < 1 or per_user > items:
        raise DataError("generated data needs at least one user, and from 1 to `items` ratings for each")
    rng = np.random.default_rng(seed)
    home = rng.integers(_TASTES, size=items)
    popularity = 1 / (rng.permutation(items) + 10.0) ** 0.9
    chances = popularity * np.where(home == np.arange(_TASTES)[:, None], 1, 0.02)
    chances /= chances.sum(axis=1, keepdims=True)
    # Drawing from a table of samples is far quicker than a search of the distribution for each rating.
    table_size = min(max(1 << 16, 20 * items), 4 * users * per_user)
    samples = np.stack([rng.choice(items, table_size, p=row) for row in chances]).astype(np.int32)
    chosen, ratings = np.empty((users, per_user), np.int32), np.empty((users, per_user), np.float32)
    for start in range(0, users, _USERS_PER_BATCH):
        batch = chosen[start : start + _USERS_PER_BATCH]
        main, second = rng.integers(_TASTES, size=(2, len(batch), 1))
        batch[:] = -1
        pending, attempts = np.arange(len(batch)), 0
        while len(pending):
            rows = batch[pending]
            row, column = np.nonzero(rows < 0)
            taste = np.where(rng.random(len(row)) < 0.7, main[pending[row], 0], second[pending[row], 0])
            # A user who has used up the likely items takes the rest evenly.
            rows[row, column] = (
                samples[taste, rng.integers(table_size, size=len(row))]
                if attempts < 8
                else rng.integers(items, size=len(row))
            )
            rows.sort(axis=1)
            repeated = np.diff(rows, axis=1, prepend=-1) == 0
            batch[pending] = np.where(repeated, -1, rows)
            pending, attempts = pending[repeated.any(axis=1)], attempts + 1
        liking = 2.4 + 1.7 * (home[batch] == main) + 0.9 * (home[batch] == second)
        ratings[start : start + len(batch)] = np.clip(np.rint(rng.normal(liking, 0.6)), 1, 5)
    user_index = np.repeat(np.arange(users, dtype=np.int32), per_user)
    return Interactions(
        _names("user", users),
        _names("item", items),
        user_index,
        chosen.ravel(),
        ratings.ravel(),
        format="generated",
    )


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]
