"""Texts, fixtures and helpers for testing the proofreading page in Chromium and Firefox."""

import re
import threading
import zlib
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browsers import chromium, firefox
from oracle import EDITION

from pyseg.cli.page import proofreading_page
from pyseg.inference.segmenter import Options

VERSE = "\ufeff　白日依山盡，黃河𠀀【一作邪，非是。】入海流。\r\n\r\n欲窮千里目，更上一層樓。\r\n"
COUPLET = "白日依山盡，黃河入海流。"
SPEECH = "子曰：「《詩》三百，一言以蔽之，曰『思無邪』。」"
PROSE = EDITION.splitlines()[0]
# Two pages, of which the second starts at cell 3,000 with a heading.
LONG_BOOK = f"{COUPLET * 10}\n\n" * 30 + f"始計第一\n\n{PROSE}\n\n{VERSE[1:]}"

# Firefox is slow to drive, so it gets only the tests of what browsers do differently.
only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    with firefox(folder) if request.param == "firefox" else chromium() as started:
        yield started


@pytest.fixture
def open_tab(browser):
    with browser.session() as open_tab:
        yield open_tab


@pytest.fixture
def make(oracle, tmp_path):
    """Writes a text's page, and gives its address. `change` alters what the model found."""

    def make(text, name="book.txt", file="page.html", change=lambda part: part, **options):
        parts = map(change, oracle.stream([text], Options(**options)))
        (tmp_path / file).write_bytes(proofreading_page(parts, name).encode())
        return (tmp_path / file).as_uri()

    return make


@pytest.fixture
def visit(open_tab, make):
    return lambda text, **options: open_tab(make(text, **options))


@pytest.fixture
def server(tmp_path):
    """The address of the test's folder. Chromium keeps no file: page in its back-forward cache."""
    (tmp_path / "favicon.ico").touch()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def doubting(*characters):
    def change(part):
        breaks = part.choices.breaks.copy()
        breaks[list(characters)] = 0.5
        return replace(part, choices=part.choices._replace(breaks=breaks))

    return change


def shown(tab):
    return "\n".join(tab.texts("main p"))


def sheet_count(pdf):
    """The count may be in a compressed stream of objects."""
    streams = re.findall(rb"/ObjStm.*?stream\r?\n(.*?)endstream", pdf, re.DOTALL)
    objects = pdf + b"".join(map(zlib.decompress, streams))
    return max(map(int, re.findall(rb"/Count (\d+)", objects)))
