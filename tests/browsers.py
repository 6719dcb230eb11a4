"""Chromium and Firefox behind one small interface, for the tests of the proofreading page.

Playwright drives Chromium. It cannot drive a stock Firefox, so that is spoken to in its own
protocol, Marionette: WebDriver's commands as JSON over a local socket.
"""

import json
import shutil
import socket
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager
from itertools import count

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE = 60  # seconds, after which something is taken never to happen


def eventually(function):
    """The first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := function()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Tab:
    """A subclass gives `js`, `goto`, `reload`, `press`, `mouse`, `wheel`, `upload`, `download`."""

    def text(self, selector):
        return self.js("s => document.querySelector(s).innerText", selector)

    def texts(self, selector):
        return self.js("s => [...document.querySelectorAll(s)].map(e => e.textContent)", selector)

    def cells(self, selector):
        """The numbers of the cells that match, or that hold a match."""
        script = "s => [...document.querySelectorAll(s)].map(e => +e.closest('.cell').dataset.cell)"
        return self.js(script, selector)

    @property
    def current(self):
        [cell] = self.cells(".current")
        return cell

    def box(self, selector):
        script = """s => {
            const found = document.querySelector(s);
            found.scrollIntoView({block: "nearest", inline: "nearest"});
            return found.getBoundingClientRect().toJSON();
        }"""
        return self.js(script, selector)

    def centre(self, selector):
        box = self.box(selector)
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def click(self, selector):
        self.mouse(self.centre(selector))

    def choose(self, cell, *keys):
        self.click(f"[data-cell='{cell}'] .body")
        self.press(*keys)

    def corrected(self):
        return self.download("#download")


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page

    def js(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def goto(self, url):
        self.page.goto(url)

    def reload(self):
        self.page.reload()

    def back(self):
        self.page.go_back(wait_until="commit")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def mouse(self, start, stop=None):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*(stop or start))
        self.page.mouse.up()

    def wheel(self, pixels):
        self.page.mouse.move(*self.centre("main"))
        self.page.mouse.wheel(0, pixels)

    def upload(self, path):
        self.page.set_input_files("#file", path)

    def download(self, button):
        with self.page.expect_download() as download:
            self.click(button)
        return download.value.path().read_bytes().decode()

    def print(self):
        return self.page.pdf()


class Chromium:
    def __init__(self, browser):
        self.browser = browser

    @contextmanager
    def session(self, **options):
        """Gives a function that opens a tab. The tabs share a storage that starts empty."""
        context = self.browser.new_context(locale="en", **options)
        errors = []

        def open_tab(url):
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.on("console", lambda message: errors.append(message.text))
            page.goto(url)
            return ChromiumTab(page)

        yield open_tab
        context.close()
        assert not errors


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        caching = ["--disable-back-forward-cache"]
        yield Chromium(
            driver.chromium.launch(executable_path=CHROMIUM, ignore_default_args=caching)
        )


# WebDriver names these keys by private-use characters.
_KEY_CODES = {
    "Backspace": "\ue003",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Control": "\ue009",
    "Escape": "\ue00c",
    "Space": " ",
    "PageUp": "\ue00e",
    "PageDown": "\ue00f",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
    "Delete": "\ue017",
}


class FirefoxTab(Tab):
    def __init__(self, firefox, handle):
        self.firefox = firefox
        self.handle = handle

    def send(self, command, **parameters):
        self.firefox.switch_to(self.handle)
        return self.firefox.send(command, **parameters)

    def act(self, device, actions):
        self.send("PerformActions", actions=[{"type": device, "id": device, "actions": actions}])

    def js(self, function, argument=None):
        script = f"return ({function})(arguments[0])"
        return self.send("ExecuteScript", script=script, args=[argument])["value"]

    def goto(self, url):
        self.send("Navigate", url=url)

    def reload(self):
        self.send("Refresh")

    def back(self):
        self.send("Back")

    def press(self, *keys):
        actions = []
        for key in keys:
            chord = [_KEY_CODES.get(name, name) for name in key.split("+")]
            actions += [{"type": "keyDown", "value": value} for value in chord]
            actions += [{"type": "keyUp", "value": value} for value in reversed(chord)]
        self.act("key", actions)

    def mouse(self, start, stop=None):
        def move(x, y):
            return {"type": "pointerMove", "x": x, "y": y}

        down = {"type": "pointerDown", "button": 0}
        up = {"type": "pointerUp", "button": 0}
        self.act("pointer", [move(*start), down, *([move(*stop)] if stop else []), up])
        self.send("ReleaseActions")  # or the next click would make this a double one

    def wheel(self, pixels):
        x, y = self.centre("main")
        self.act("wheel", [{"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": pixels}])

    def upload(self, path):
        [field] = self.send("FindElement", using="css selector", value="#file")["value"].values()
        self.send("ElementSendKeys", id=field, text=str(path))

    def download(self, button):
        folder = self.firefox.downloads
        self.click(button)

        def finished():
            files = list(folder.iterdir())
            is_whole = len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size
            return is_whole and files[0]

        file = eventually(finished)
        content = file.read_bytes().decode()
        file.unlink()
        return content

    def print(self):
        return b64decode(self.send("Print")["value"])


class Firefox:
    def __init__(self, stream, downloads):
        self.stream = stream
        self.downloads = downloads
        self.numbers = count()
        self.receive()  # its greeting
        self.send("NewSession")
        self.home = self.handle = self.send("GetWindowHandle")["value"]

    def receive(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while (byte := self.stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, next(self.numbers), f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error["message"]
        return result

    def switch_to(self, handle):
        if handle != self.handle:
            self.send("SwitchToWindow", handle=handle)
            self.handle = handle

    @contextmanager
    def session(self):
        """Firefox has a storage for each file and each port, so a test's starts empty."""
        tabs = []

        def open_tab(url):
            tabs.append(FirefoxTab(self, self.send("NewWindow", type="tab")["handle"]))
            tabs[-1].goto(url)
            return tabs[-1]

        yield open_tab
        for tab in tabs:
            tab.send("CloseWindow")
        self.switch_to(self.home)


@contextmanager
def firefox(folder):
    if not FIREFOX:
        pytest.skip("needs Firefox")
    downloads = folder / "downloads"
    downloads.mkdir()
    preferences = {
        "marionette.port": 0,  # any that is free
        "browser.download.folderList": 2,  # the one that is named next
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "intl.accept_languages": "en",
        "security.fileuri.strict_origin_policy": True,  # as users have it. Marionette would not.
    }
    lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items()]
    (folder / "user.js").write_text("\n".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", folder]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        port_file = folder / "MarionetteActivePort"
        port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
            yield Firefox(connection.makefile("rwb"), downloads)
    finally:
        process.terminate()
        process.wait()
