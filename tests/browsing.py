"""Headless browsers, and a running `polarwall review`. conftest.py chooses the browsers for each test."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

from programs import program
from runs import ROOT, require

LAPTOP = {"width": 1366, "height": 768}
TABLET = {"width": 1024, "height": 768}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
SLOW_LINK_S = 0.6
link_delay_s = 0.0  # Of each answer from a `served` application.


@contextmanager
def _playwright():
    require("playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright


def chromium():
    """The body of a fixture."""
    with _playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


def slow_firefox():
    """The body of a fixture: an ordinary Firefox, driven by WebDriver BiDi, at the far end of a slow link."""
    # Back must load a page afresh, as it does in Playwright's Chromium: the driver waits for that.
    preferences = {"network.dns.disabled": True, "browser.sessionhistory.max_total_viewers": 0}
    options = {"channel": "moz-firefox", "firefox_user_prefs": preferences}
    with _playwright() as playwright, patch(f"{__name__}.link_delay_s", SLOW_LINK_S):
        yield playwright.firefox.launch(executable_path=program("firefox-esr"), **options)


@contextmanager
def opened(browser, address, expected_errors=(), **device):
    """A page that must log no error, and ask for nothing but itself or its own server. A file is opened offline."""
    context = browser.new_context(**{"viewport": LAPTOP} | device, offline=address.startswith("file:"))
    page, faults = context.new_page(), []
    own = address if address.startswith("file:") else f"http://{urlsplit(address).netloc}/"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url.startswith((own, "data:")) or faults.append(request.url))
    page.goto(address)
    try:
        yield page
    finally:
        context.close()
    assert not [fault for fault in faults if not any(expected in fault for expected in expected_errors)], faults


def on_screen(page, picture, x, y):
    """Where a point in the coordinates of a picture is shown."""
    to_screen = (
        "(svg, [x, y]) => { const p = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()); return [p.x, p.y] }"
    )
    return page.locator(f"{picture} svg").evaluate(to_screen, [float(x), float(y)])


def crowded(page, selector):
    """The texts of those elements that touch another of them, or reach beyond the window's width."""
    find = """(elements) => {
        const boxOf = (element) => {
            const range = new Range();
            range.selectNodeContents(element);
            return range.getBoundingClientRect();
        };
        const shown = elements.filter((each) => each.checkVisibility() && each.textContent.trim());
        const boxes = shown.map(boxOf);
        const touch = (a, b) => a !== b && a.left < b.right + 3 && b.left < a.right + 3
            && a.top < b.bottom - 3 && b.top < a.bottom - 3;
        const isCrowded = (box) => box.right > innerWidth || boxes.some((other) => touch(box, other));
        return shown.filter((_, at) => isCrowded(boxes[at])).map((each) => each.textContent);
    }"""
    return page.locator(selector).evaluate_all(find)


@contextmanager
def reviewing(source, folder, *options):
    """The process, and the address that it printed."""
    command = [sys.executable, "-m", "polarwall", "review", source, "-o", folder, "--no-browser", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Review at http://127.0.0.1:"), line + server.stdout.read()
            yield server, line.split()[-1]
        finally:
            server.kill()


@contextmanager
def served(app):
    """The address of a review's application, on a free port of this machine and in this process."""
    from werkzeug.serving import make_server

    def delayed(environ, start_response):
        answer = app(environ, start_response)
        time.sleep(link_delay_s)
        return answer

    server = make_server("127.0.0.1", 0, delayed, threaded=True)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()
