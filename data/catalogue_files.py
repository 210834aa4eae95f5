"""Catalogues from files."""

import csv
from pathlib import Path

from peermf.data.catalogue import Catalogue


def read_catalogue(path: Path) -> Catalogue:
    rows = list(csv.reader(Path(path).read_text().splitlines()))[1:]
    return Catalogue([row[0] for row in rows], [row[1] for row in rows])
