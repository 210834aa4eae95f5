"""Tables with a row for each rating: CSV, TSV, Parquet, MovieLens, HetRec and RecBole."""

from peermf.data.collect import Roles, collect
from peermf.data.interactions import Interactions
from peermf.data.tables import columns
from peermf.data.tables.layout import mostly_numbers
from peermf.data.tables.table import Table


def read(table: Table, roles: Roles | None = None) -> Interactions | None:
    hetrec = table.names == ["userid", "artistid", "weight"]
    format = "hetrec" if hetrec else "movielens" if table.source.name == "u.data" else table.format
    return collect(((table, rows) for rows in table.batches()), roles or find_roles(table), format)


def find_roles(table: Table, user: str | None = None, item: str | None = None) -> Roles:
    """By name. Columns without a known name are taken as user, item, value and time, in that order."""
    layout = table.layout
    if not layout.header:
        return _by_position(table)
    # pandas writes its index first, without a name.
    order = [str(at) for at, name in enumerate(table.names) if name not in ("", "unnamed0")]
    spare = [column if table.names[int(column)] not in columns.KNOWN else None for column in order] + [
        None
    ] * 3
    # A wide table with no known value could be a grid with a column for each item.
    if len(order) > 4 and not table.find(*columns.RATING, *columns.COUNT):
        spare = [None] * 3
    user = user or user_column(table) or spare[0]
    item = item or table.find(*(name for name in columns.ITEM if table.find(name) != user)) or spare[1]
    if user is None:
        raise table.missing("user")
    if item is None or item == user:
        raise table.missing("item")
    roles = Roles(user, item, time=table.find(*columns.TIME))
    if rating := table.find(*columns.RATING):
        return roles._replace(value=rating, kind="rating")
    if count := table.find(*columns.COUNT):
        return roles._replace(value=count, kind="count")
    unnamed = [column for column in spare if column and column not in roles and _is_numeric(table, column)]
    if len(unnamed) == 1 and len(order) == 3 + (roles.time is not None):
        return roles._replace(value=unnamed[0])
    return roles._replace(value=table.find(*columns.VALUE))


def user_column(table: Table) -> str | None:
    """Beside a title and a rating, "name" is a person's."""
    titled = table.find(*(name for name in columns.TITLE if name != "name"))
    return table.find(*columns.USER) or (
        table.find("name") if titled and table.find(*columns.RATING) else None
    )


def _is_numeric(table: Table, column: str) -> bool:
    if table.text:
        return mostly_numbers(table.layout.sample, int(column))
    return all(rows[column].dtype.is_numeric() for rows in table.batches())


def _by_position(table: Table) -> Roles:
    width = table.layout.width
    if width < 2:
        raise table.error(
            table.layout.skip + 1, "expected columns for the user, the item and perhaps a rating"
        )
    third = [row[2] for row in table.layout.sample if len(row) > 2 and row[2]]
    if width == 3 and third and all(_is_time(cell) for cell in third):
        return Roles("0", "1", time="2")
    return Roles("0", "1", "2" if width > 2 else None, "3" if width > 3 else None)


def _is_time(cell: str) -> bool:
    return (cell.isdigit() and len(cell) >= 9) or (cell[:4].isdigit() and cell[4:5] == "-")
