"""Headless Chromium: `from support.browser import browser, page`."""

import shutil
from contextlib import contextmanager

import pytest

from earbit.daemon.listener import Occasion
from earbit.daemon.web.server import WebMap

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def page(browser):
    """A tab in which any script error, breach of policy or request to another host fails."""
    faults = []

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            faults.append(request.url)

    tab = browser.new_page(viewport={"width": 1200, "height": 720}, locale="en-GB")
    tab.set_default_timeout(90_000)
    tab.on("pageerror", faults.append)
    tab.on("console", on_console)
    tab.on("request", on_request)
    yield tab
    tab.close()
    assert faults == []


@contextmanager
def serving(stage):
    stage.listeners = [server := WebMap(stage.site, Occasion())]
    server.start()
    stage.play()
    yield server.url
    server.close()


_COUNT_PIXELS = """([selector, name]) => {
  const hex = getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const [red, green, blue] = hex.match(/\\w\\w/g).map((pair) => parseInt(pair, 16));
  let count = 0;
  for (const canvas of document.querySelectorAll(`${selector} canvas`)) {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let i = 0; i < data.length; i += 4) {
      count += data[i] === red && data[i + 1] === green && data[i + 2] === blue;
    }
  }
  return count;
}"""


def pixels(page, selector, colour):
    """How many pixels of the canvases within `selector` have one of the theme's colours."""
    return page.evaluate(_COUNT_PIXELS, [selector, colour])
