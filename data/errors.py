"""The one exception that readers raise."""


class DataError(ValueError):
    """A file or table cannot be used; the message names the cause and, where there is one, the line."""
