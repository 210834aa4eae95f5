import csv
import io
from pathlib import Path

import pytest

from peermf.agent.library.history import PersonalHistory
from peermf.agent.library.importer import import_file
from peermf.data.catalogue import Catalogue
from peermf.data.errors import DataError
from peermf.protocol.errors import UserError
from support.person import FILMS, Person

SAMPLES = Path(__file__).parents[1] / "samples"


def strengths(person, catalogue=FILMS):
    shelf = PersonalHistory(person.folder, catalogue.to_bytes()).shelf()
    return {opinion.item: round(opinion.strength, 3) for opinion in shelf.opinions.values()}


def test_the_latest_rating_wins_within_a_file_and_across_files(person):
    person.import_text("item,rating\nspace-1,2\nspace-1,5\nspace-2,4\n")
    assert person.ratings() == {"space-1": 5, "space-2": 4}
    person.import_text("item,rating\nspace-2,1\n")
    assert person.ratings() == {"space-1": 5, "space-2": 1}


@pytest.mark.parametrize("text", ["item,rating\nspace-1,2\nnope,3\n", "item,plays\nspace-1,2\nspace-1,5\n"])
def test_a_second_import_changes_not_a_byte(person, text):
    first = person.import_text(text)
    before = person.folder.history_file.read_bytes()
    assert person.import_text(text) == first | {"changed": 0}
    assert person.folder.history_file.read_bytes() == before


def test_plays_add_up_within_a_file_but_not_over_overlapping_exports(person):
    person.import_text("item,plays\nspace-1,2\nspace-1,5\n")
    person.import_text("item,plays\nspace-1,3\nspace-2,1\n")
    plays = {row["item"]: row["plays"] for row in person.ask("history")["items"]}
    assert plays == {"space-1": 7, "space-2": 1}


def test_importing_again_does_not_undo_what_came_between(person):
    export = "item,rating\nspace-1,2\nspace-2,2\n"
    person.import_text(export)
    person.rate("space-1", 5)
    person.import_text("item,rating\nspace-2,4\n")
    person.import_text(export)
    assert person.ratings() == {"space-1": 5, "space-2": 4}
    person.import_text("item,rating\nspace-1,2\nspace-3,3\n")
    assert person.ratings() == {"space-1": 5, "space-2": 4, "space-3": 3}


def test_a_rating_given_here_yields_only_to_a_later_rating(person):
    for item in ("space-1", "space-2", "space-3"):
        person.rate(item, 1)
    person.import_text(
        "item,rating,date\nspace-1,5,2001-01-01\nspace-2,,\nspace-3,5,\nspace-4,5,2099-01-01\n"
    )
    person.rate("space-4", 2)
    assert person.ratings() == {"space-1": 1, "space-2": 1, "space-3": 5, "space-4": 2}


def test_undo_walks_back_through_ratings_and_imports(person):
    states = [person.ratings()]
    for change in (
        lambda: person.rate("space-1", 2),
        lambda: person.import_text("item,rating\nspace-1,5\nspace-2,4\nnope,1\n"),
        lambda: person.import_text("item,rating\nspace-2,1\n"),
        lambda: person.rate("space-2", 3),
    ):
        change()
        states.append(person.ratings())
    while len(states) > 1:
        assert states.pop() != states[-1]
        person.ask("undo")
        assert person.ratings() == states[-1]
    assert person.ask("unmatched")["total"] == 0
    with pytest.raises(UserError, match="nothing to undo"):
        person.ask("undo")


def test_a_bad_file_stores_none_of_its_rows(person):
    with pytest.raises(DataError, match="line 3"):
        person.import_text("item,rating\nspace-1,5\nspace-2,inf\n")
    assert person.ratings() == {}


def test_unmatched_rows_are_listed_and_matched_when_the_catalogue_grows(person):
    report = person.import_text("title,year,rating\nOrbit of Vega (Space),,4\nLate Arrival,2030,1\n")
    assert report["unmatched"] == [{"title": "Late Arrival (2030)", "reason": "not in the catalogue"}]
    assert person.ask("unmatched")["items"] == report["unmatched"]
    longer = FILMS.extended(Catalogue(["late"], ["Late Arrival"], [2030]))
    assert strengths(person, longer) == {"space-1": 1, "late": -1}


def test_an_export_reads_back_as_the_same_history(person, tmp_path):
    person.import_text("item,plays\ncrime-1,200\ncrime-2,2\n")
    person.import_text("item,rating\nwestern-1,7\nwestern-2,10\nfar away,9\n")
    person.import_text("title,year,rating\nLate Arrival,2030,1\n")
    person.rate("space-1", 0.5)
    person.rate("space-2", None)
    other = Person(tmp_path / "other")
    other.import_text(person.ask("export")["csv"])
    assert other.ratings() == person.ratings()
    assert other.ratings()["western-1"] == 3.5
    longer = FILMS.extended(Catalogue(["late", "far away"], ["Late Arrival", "Far"], [2030, None]))
    assert strengths(other, longer) == strengths(person, longer)
    assert len(strengths(other, longer)) == 8


def test_titles_stay_text_in_the_export(tmp_path):
    person = Person(tmp_path / "state", Catalogue(["@a"], ['=HYPERLINK("x")']), trained=False)
    person.rate("@a", 4)
    row = next(csv.DictReader(io.StringIO(person.ask("export")["csv"])))
    assert (row["item"], row["title"]) == ("'@a", '\'=HYPERLINK("x")')


@pytest.mark.parametrize(
    ("sample", "private"),
    [
        ("spotify/Streaming_History_Audio_2025_0.json", b"ABBA"),
        ("letterboxd/letterboxd-sampleperson-2026-01-01-00-00-utc.zip", b"sampleperson"),
    ],
)
def test_nothing_else_of_an_export_is_kept(person, sample, private):
    assert import_file(person.folder, SAMPLES / sample)["unmatched"]
    assert private not in person.stored_bytes()


def test_forgetting_an_item_erases_its_ratings_and_imported_rows(person):
    person.import_text("item,rating\nwestern-17,5\nspace-2,4\n")
    person.rate("western-17", 2)
    assert b"western-17" in person.folder.history_file.read_bytes()
    person.ask("forget", item="western-17")
    assert person.ratings() == {"space-2": 4}
    assert b"western-17" not in person.folder.history_file.read_bytes()
    assert person.ask("undo") == {"undone": "import", "rows": 1}


def test_deleting_erases_the_history_from_the_files_but_not_what_was_shared(person):
    person.import_text("title,rating\n" + "".join(f"Guilty Pleasure {n},5\n" for n in range(500)))
    person.rate("western-17", 5)
    shared = person.ask("status")["contributions"]
    assert shared > 0 and b"Guilty" in person.stored_bytes()
    with pytest.raises(UserError, match="confirm"):
        person.ask("delete")
    assert person.ask("delete", confirm=True) == {"items": 1, "unmatched": 500}
    assert b"Guilty" not in person.stored_bytes()
    assert b"western-17" not in person.folder.history_file.read_bytes()
    status = person.ask("status")
    assert (status["basis"], status["history_items"], status["contributions"]) == ("popular", 0, shared)
