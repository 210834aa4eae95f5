"""Every limit on a file that is read."""

MAX_DATA_SET_BYTES = 4 << 30
MAX_EXPORT_BYTES = 1 << 30
MAX_CATALOGUE_BYTES = 256 << 20
"""These count unpacked bytes."""
MAX_DOWNLOAD_BYTES = 512 << 20

# Ratings shrink about fivefold and JSON thirtyfold; a zip bomb shrinks a thousandfold.
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 16 << 20
# The Netflix Prize came as 17,770 files.
MAX_FILES = 20_000

MAX_ROWS = 200_000_000
MAX_PARQUET_CELLS = 500_000_000
MAX_COLUMNS = 1_000
MAX_ENTRIES = 1_000_000
MAX_ID_LENGTH = 1_000
