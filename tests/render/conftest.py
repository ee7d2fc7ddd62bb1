import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest

from tests.support.pages import lightest_chromium
from upliftbench.graders.chromium import FEATURES_OFF


@pytest.fixture(scope="module")
def browser():
    chromium = lightest_chromium()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Without this, Chromium starts several processes for each page.
        flags = [f"--disable-features={','.join(FEATURES_OFF)}"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(params=[(1280, 720), (375, 667)], ids=["wide", "phone"])
def screen(request):
    """The options that open a page on a laptop's screen, and then on a phone's."""
    width, height = request.param
    return {"viewport": {"width": width, "height": height}}


@pytest.fixture
def open_page(browser):
    """Any error, or request for anything but the page or what is `within`, fails the test."""
    pages, faults = [], []

    def opened(url, within=None, **options):
        page, allowed = browser.new_page(**options), within or url.partition("#")[0]
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda asked: asked.url.startswith(allowed) or faults.append(asked.url))
        page.goto(url)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(site_folder):
    """The address of the module's `site_folder`, served under a sub-path as Pages serves it."""
    handler = partial(Quiet, directory=site_folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site_folder.name}/"
        server.shutdown()


@pytest.fixture
def visit(open_page, site):
    return lambda path="", **options: open_page(urljoin(site, path), site, **options)
