"""How soon the editor shows an edit: python benchmarks/editing.py SCAN RESULT

It works in Chromium, on a copy of RESULT. An edit is shown once the page has drawn a frame with it, and settled once
it is saved and every plot and number has followed. Processor time is that of the page's main thread and the server.
"""

import argparse
import logging
import shutil
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from polarwall.networks.engine import load_networks
from polarwall.review.routes import study_app
from polarwall.review.session import Session
from polarwall.review.start import analysed_scan

TOKEN = "benchmark"
EDITS = {  # The keys that choose the sections, and the one that edits them.
    "Accept a section": ([], "a"),
    "Move a contour, with spreading": ([], "4"),
    "Move 20 contours": (["Shift+ArrowRight"] * 19, "2"),
}
REPEATS, SECTIONS_APART = 5, 3
NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
IS_SAVED = "() => document.body.ariaBusy === 'false'"


class Server:
    """Starts on a request only while `is_free` is set, and adds up its processor time."""

    def __init__(self, app):
        self.app, self.is_free, self.processor_s = app, threading.Event(), 0.0
        self.is_free.set()

    def __call__(self, environ, start_response):
        self.is_free.wait()
        began = time.process_time()
        answer = self.app(environ, start_response)
        self.processor_s += time.process_time() - began
        return answer


def timed(page, devtools, server, key):
    """[shown or settled, clock or processor or server], in seconds."""

    def now():
        metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
        return np.array([time.perf_counter(), metrics["TaskDuration"] + server.processor_s, server.processor_s])

    page.evaluate(NEXT_FRAME)
    server.is_free.clear()
    began = now()
    page.keyboard.press(key)
    page.evaluate(NEXT_FRAME)
    shown = now()
    assert not page.evaluate(IS_SAVED), "The key made no edit."
    server.is_free.set()
    page.wait_for_function(IS_SAVED, polling=10)
    page.evaluate(NEXT_FRAME)
    settled = now()
    assert page.locator("#refusal").is_hidden(), page.inner_text("#refusal")
    return shown - began, settled - began


def measure(page, server):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    for name, (choosing, key) in EDITS.items():
        times_s = []
        for repeat in range(REPEATS):
            page.click("#tabs button")
            for each in ["Home", *["ArrowRight"] * SECTIONS_APART * repeat, *choosing]:
                page.keyboard.press(each)
            times_s.append(timed(page, devtools, server, key))
        for moment, own_ms in zip(("shown", "settled"), 1000 * np.swapaxes(times_s, 0, 1), strict=True):
            clock, processor, saving = np.median(own_ms, axis=0)
            figures = f"{processor:.0f} ms of processor time (at most {own_ms[:, 1].max():.0f})"
            print(f"{name}, {moment}: {figures}, {saving:.0f} of it the server's; {clock:.0f} ms on the clock")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    parser.add_argument("result", type=Path)
    options = parser.parse_args()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        copy = shutil.copytree(options.result, Path(folder, "result"))
        session = Session(copy, analysed_scan(options.scan, copy), load_networks(), "Script")
        print(f"{sum(len(artery.sections) for artery in session.before.arteries)} sections; medians of {REPEATS} edits")
        server = Server(study_app(session, TOKEN, on_finish=lambda: None))
        listener = make_server("127.0.0.1", 0, server, threaded=True)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        quiet = ["--disable-background-networking", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"http://127.0.0.1:{listener.port}/?token={TOKEN}")
        measure(page, server)


if __name__ == "__main__":
    main()
