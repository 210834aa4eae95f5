import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from peermf.data.catalogue import Catalogue
from support.person import FILMS, Person

MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b> ' + "W" * 80
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def person(tmp_path_factory):
    catalogue = FILMS.extended(Catalogue(["odd"], [MARKUP]))
    person = Person(tmp_path_factory.mktemp("page") / "state", catalogue)
    with person.daemon():
        yield person


@pytest.fixture
def page(browser, person):
    """At a small phone's width. Any script error, blocked load or outside request fails the test."""
    person.ask("delete", confirm=True)
    address, faults = person.folder.address(), []
    with browser.new_context(viewport={"width": 320, "height": 640}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda sent: address.url + "/" in sent.url or faults.append(sent.url))
        page.goto(address.link)
        expect(heading(page)).to_have_text("Popular in the swarm")
        yield page
    assert faults == []


def heading(page):
    return page.get_by_role("heading", level=2)


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("button", name=name).click()


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_search_rate_and_undo_by_keyboard_alone(page, person):
    assert "token" not in page.url
    page.keyboard.press("/")
    page.keyboard.type("orbit vega\n")
    expect(heading(page)).to_be_focused()
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Orbit of Vega (Space): 5 of 5")
    expect(page.get_by_role("button", name="5 stars", pressed=True)).to_be_focused()

    page.go_back()
    expect(heading(page)).to_have_text("For you")
    first = page.get_by_role("listitem").first
    expect(first).to_contain_text("Because you liked Orbit of Vega (Space)")
    top = first.get_by_role("heading").inner_text()
    first.get_by_role("button", name="4 stars").focus()
    page.keyboard.press("1")
    expect(page.get_by_role("heading", name=top)).to_have_count(0)
    expect(first.get_by_role("button", name="4 stars")).to_be_focused()
    assert sorted(person.ratings().values()) == [1, 5]
    page.keyboard.press("u")
    expect(first).to_contain_text(top)
    assert person.ratings() == {"space-1": 5}

    first.get_by_role("button", name="Similar").press("Enter")
    expect(heading(page)).to_have_text(f"Similar to {top}")
    expect(first).to_contain_text("(Space)")


def test_import_export_status_and_delete_with_titles_as_text(page, person):
    open_tab(page, "Your data")
    table = b"item,rating\nodd,5\ncrime-1,4\n<i>missing</i>,3\n"
    page.get_by_label("File to import").set_input_files({"name": "a b.csv", "mimeType": "", "buffer": table})
    expect(page.get_by_role("status")).to_contain_text("Read 3 rows: 2 matched")
    expect(page.get_by_role("listitem")).to_have_text("<i>missing</i> not in the catalogue")
    assert_fits(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export my data").click()
    assert Path(download.value.path()).read_bytes().decode() == person.ask("export")["csv"]

    open_tab(page, "History")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    assert page.locator("main img, main b, main i").count() == 0
    assert_fits(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Erase Murder").click()
    expect(heading(page)).to_have_text("Your history: 1 item")

    open_tab(page, "Status")
    expect(page.get_by_role("definition").first).to_have_text("Film club, 101 items; you are member 1")
    assert_fits(page)

    open_tab(page, "Your data")
    page.get_by_role("button", name="Delete my data").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert person.ratings() == {"odd": 5}
    page.get_by_role("button", name="Delete my data").click()
    page.get_by_role("button", name="Erase everything").click()
    expect(page.get_by_role("status")).to_have_text("Your history is erased")
    assert person.ratings() == {}


def test_without_the_token_it_says_how_to_get_in(page, person):
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(heading(page)).to_have_text("This page is private")
    page.goto(person.folder.address().link)
    expect(heading(page)).to_have_text("Popular in the swarm")
