"""Opens visual reports in a real browser, and reads them as a person would.

TILESAN_BROWSER names the browser, or is `none`. With no browser the tests are skipped, unless
TILESAN_BROWSER_REQUIRED is set.
"""

import os
import shutil
from contextlib import contextmanager

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
# A change of size is noticed in one frame, laid out in the next and drawn in the third.
_SETTLE = """async () => {
  while (document.body.hasAttribute("aria-busy")) await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
}"""
_PIXELS = """(canvas, name) => {
  const colour = getComputedStyle(canvas).getPropertyValue(`--${name}`).trim();
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const { top } = canvas.getBoundingClientRect();
  let count = 0;
  for (let at = 0; at < data.length && top + at / 4 / canvas.width < innerHeight; at += 4) {
    count += data[at] === red && data[at + 1] === green && data[at + 2] === blue;
  }
  return count;
}"""
_IS_IN_SIGHT = """(node) => {
  const { left, top } = node.getBoundingClientRect();
  return node.contains(document.elementFromPoint(left + 20, top + 8));
}"""


def browser_path():
    if named := os.environ.get("TILESAN_BROWSER"):
        return None if named == "none" else shutil.which(named)
    return next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def open_tab(width=1366, height=768, **settings):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path(), args=["--disable-gpu"])
        size = {"width": width, "height": height}
        yield Tab(browser.new_page(viewport=size, offline=True, **settings))


class Tab:
    def __init__(self, page):
        self.page = self.frame = page
        self.complaints = []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        page.on("request", self._note_request)

    def _note_request(self, request):
        if not request.is_navigation_request():
            self.complaints.append(f"it asked for {request.url}")

    def open(self, path):
        self.frame = self.page
        self.page.goto(path.as_uri())
        self.settle()
        return self

    def settle(self):
        self.frame.evaluate(_SETTLE)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def find(self, selector):
        return self.frame.locator(selector).first

    def ask(self, selector, function, argument=None):
        """Of the first match. Unlike `find`, it has no large script to load into each page."""
        call = f"([selector, argument]) => ({function})(document.querySelector(selector), argument)"
        return self.frame.evaluate(call, [selector, argument])

    def text(self, selector):
        return self.ask(selector, "(node) => node.textContent")

    def pictures(self):
        """What each says in place of its pixels."""
        return self.ask(
            "body", "(all) => [...all.querySelectorAll('.surface')].map((c) => c.ariaLabel)"
        )

    def picture(self, title):
        return self.find(f'.surface[aria-label^="{title}"]')

    def pixels(self, canvas, colour):
        """How many in a colour of theme.css are on the screen, with no scrolling."""
        return canvas.evaluate(_PIXELS, colour)

    def is_in_sight(self, selector):
        return self.ask(selector, _IS_IN_SIGHT)


@pytest.fixture(scope="module")
def one_tab():
    """For one file only: Playwright keeps an event loop running in this thread."""
    if browser_path() is None:
        named = os.environ.get("TILESAN_BROWSER")
        is_required = os.environ.get("TILESAN_BROWSER_REQUIRED") and named != "none"
        cause = f"TILESAN_BROWSER is {named}" if named else "install Chromium"
        (pytest.fail if is_required else pytest.skip)(f"there is no browser: {cause}")
    with open_tab() as tab:
        yield tab


@pytest.fixture
def tab(one_tab):
    """Fails the test if a page writes to the console, throws, or asks for anything."""
    one_tab.complaints.clear()
    yield one_tab
    assert not one_tab.complaints


# The colour that shows each kind of fault, on the first screen.
_COLOURS = {
    "out-of-bounds": "stray",
    "overflow": "stray",
    "assertion": "stray",
    "deadlock": "stray",
    "semaphore-leak": "stray",
    "race": "overlap",
    "output-revisit": "overlap",
    "uninitialized": "undefined",
}


def assert_shows(tab, finding, line):
    """That the page has opened on this finding, whose line of source is given."""
    words = tab.text("#finding")
    assert f"{finding.severity}[{finding.kind}]" in words
    assert all(part in words for part in finding.message.replace("`", "").split(": "))
    row = f"#source tr.{finding.severity}"
    assert (tab.text(f"{row} .line"), tab.text(f"{row} .text")) == (str(finding.line), line)
    assert tab.is_in_sight(row)
    if finding.kind == "unbound-axis":
        assert "before" in tab.text("#pictures .remark")
        return
    colours = (
        [_COLOURS[finding.kind]] if finding.kind in _COLOURS else ["stray", "out-of-view", "active"]
    )
    # A race with a copy begins with the timeline, and masked lanes are undefined only in their use.
    leads = finding.kind == "race" and tab.pictures()[0].startswith("Timeline")
    card = ".card + .card" if leads or finding.message.startswith("a masked-off lane") else ".card"
    assert any(tab.ask(f"#pictures > {card} .surface", _PIXELS, each) >= 20 for each in colours)
    if finding.kind in ("out-of-bounds", "overflow"):
        assert f": {finding.lanes:,} stray" in tab.pictures()[0]
    if finding.kind in ("deadlock", "semaphore-leak"):
        assert tab.pictures()[0].startswith("Timeline")
    elif "device" not in finding and "tile" not in finding:
        assert tab.text('[data-key="Program"] :checked') == f"program {tuple(finding.program)}"
