"""The proofreading page, in headless Chromium."""

import shutil

import pytest
from conftest import bare
from oracle import EDITION

import pyseg
from pyseg.cli import page as pages
from pyseg.inference.segmenter import Options

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
VERSE = "\ufeff　白日依山盡，黃河𠀀【一作邪，非是。】入海流。\r\n\r\n欲窮千里目，更上一層樓。\r\n"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    context, errors = browser.new_context(offline=True), []

    def visit(segmenter, text, name="book.txt"):
        path = tmp_path / "page.html"
        path.write_bytes(
            pages.proofreading_page(segmenter.stream([text], Options()), name).encode()
        )
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert not errors


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return download.value.path().read_bytes().decode()


def test_edits_survive_a_reload_and_download_in_the_layout(visit, oracle):
    page = visit(oracle, bare(VERSE))
    assert downloaded(page) == VERSE
    page.click("[data-cell='4'] .gap")
    for key in ("ArrowRight", "<", "ArrowRight", ">", "!", "ArrowRight", "?", "u"):
        page.keyboard.press(key)
    page.reload()
    assert downloaded(page) == VERSE.replace("盡，黃河", "盡。《黃河》！")
    for _ in range(4):
        page.click("#undo")
    assert downloaded(page) == VERSE


def test_a_key_goes_to_each_doubtful_gap_on_every_page(visit, erratic_model):
    model, text = pyseg.Segmenter(erratic_model), bare(EDITION) * 25
    page = visit(model, text)
    doubts = [
        n for n, gap in enumerate(model.predict(text)) if 20 <= round(100 * gap.probability) <= 80
    ]
    page.click("#direction")
    for key, cell in (
        ("n", next(n for n in doubts if n)),
        ("ArrowLeft", None),
        ("p", None),
        ("p", None),
    ):
        page.keyboard.press(key)
        assert cell is None or page.get_attribute(".current.doubt", "data-cell") == str(cell)
    assert int(page.get_attribute(".current.doubt", "data-cell")) in doubts[-2:]
    assert page.inner_text("#page") == "2 / 2"
    assert (
        page.evaluate("getComputedStyle(document.querySelector('main')).writingMode")
        == "vertical-rl"
    )
    assert downloaded(page) == model.punctuate(text)


def test_an_edition_s_own_signs_are_not_doubled(visit, oracle):
    page = visit(oracle, "《白》日依山盡【始計】，黃河入海流")
    page.keyboard.press(">")
    page.click("[data-cell='4'] .gap")
    assert downloaded(page) == "《白日依山盡【始計】，黃河入海流。"


def test_the_user_s_text_stays_text(visit, oracle):
    markup = "</script><img src=x onerror=alert(1)><!--<script>$style &amp;"
    page = visit(oracle, f"白日{markup}依山", name=markup)
    assert page.locator("img").count() == 0
    assert markup in page.inner_text("main")
    assert page.inner_text("h1") == markup


def test_xml_shows_its_text_and_downloads_whole(visit, oracle):
    text = "<TEI><title>孫子</title><body>白日<lb/>依山<hi>盡</hi>，黃河入海&#x6D41;。</body></TEI>"
    page = visit(oracle, bare(text))
    assert page.inner_text("main") == "白日依山盡，黃河入海流。"
    assert downloaded(page) == text


def test_a_text_too_long_for_a_page_is_refused(oracle, monkeypatch):
    monkeypatch.setattr(pages, "LARGEST", 20)
    with pytest.raises(pyseg.PysegError, match="20 characters at most"):
        pages.proofreading_page(oracle.stream([EDITION], Options()), "book.txt")
