"""Headless Chromium, and a running `polarwall review`."""

import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from programs import program
from runs import ROOT, require

LAPTOP = {"width": 1366, "height": 768}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]


def chromium():
    """The body of a fixture."""
    require("playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@contextmanager
def opened(browser, address, expected_errors=()):
    """A page that must log no error, and ask for nothing but itself or its own server. A file is opened offline."""
    context = browser.new_context(viewport=LAPTOP, offline=address.startswith("file:"))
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
