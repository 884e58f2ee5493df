"""Serves a session to one reader's browser: on loopback, to whoever has the token, and no file at all."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from polarwall.analysis import ImageQuality
from polarwall.core.errors import InputError
from polarwall.outputs.plain import built, plain
from polarwall.review.dragging import Drag, Stroke
from polarwall.review.edits import GradeSide, Judge, MoveBifurcation, Rename
from polarwall.review.outlining import AddArtery, MoveCentre, RepairTrack
from polarwall.review.session import OutOfDateError, Session
from polarwall.review.splicing import NeedsConsentError
from polarwall.web.report import study_of, viewer_html
from polarwall.web.report.numbers import numbers_html
from polarwall.web.report.pictures import neck_pictures, picture_name

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 2_000_000  # A move of every section of a long artery takes a fifth of this.
NECK_PIXEL_MM, NECK_SLICES = 0.6, 60  # Of the whole scan, since a missed artery may lie anywhere in it.
EDITS = {
    "drag": Drag,
    "stroke": Stroke,
    "judge": Judge,
    "grade": GradeSide,
    "rename": Rename,
    "bifurcation": MoveBifurcation,
    "centre": MoveCentre,
    "add": AddArtery,
    "repair": RepairTrack,
}
STATUSES = {OutOfDateError: 409, NeedsConsentError: 428}
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def serve(session: Session, port: int, browse: bool, announce: Callable[[str], object]) -> None:
    """Until the reader finishes, or presses Ctrl+C. `announce` hears the page's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its lines would hold the token.
    token = secrets.token_urlsafe()
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Choose another, or leave out --port.") from error
    app = make_app(session, token, on_finish=lambda: server.shutdown())
    with listener:
        server = make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
    with _forwarding_page(address) as page:
        announce(address)
        if browse:
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        server.serve_forever()


def make_app(session: Session, token: str, on_finish: Callable[[], object]) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    _guard(app, token)
    one_at_a_time = threading.Lock()
    neck = neck_pictures(session.before.scan, (), NECK_PIXEL_MM, NECK_SLICES)

    @app.get("/")
    def page() -> str:
        with one_at_a_time:
            fixed = {"neck": neck, "qualities": list(ImageQuality), "is_3d": session.before.scan.slice_axis is None}
            return viewer_html("review/assets/review.html", session.analysis, **fixed, **_standing(session))

    @app.post("/edit/<kind>")
    def edit(kind: str) -> Response:
        try:
            wanted = built(EDITS[kind], request.json)
        except (KeyError, TypeError, ValueError, OverflowError):
            abort(400, "That is not an edit. Reload the page.")
        return change(lambda revision: session.edit(revision, wanted))

    @app.post("/undo")
    def undo() -> Response:
        return change(session.undo)

    @app.post("/finish")
    def finish() -> Response:
        response = change(session.finish)
        response.call_on_close(on_finish)
        return response

    def change(act: Callable[[str], None]) -> Response:
        with one_at_a_time:
            sent = {picture_name(section) for artery in session.journal.last.arteries for section in artery.sections}
            act(request.args.get("revision", ""))
            analysis = session.analysis
            return jsonify(study=study_of(analysis, sent), numbers=numbers_html(analysis), **_standing(session))

    return app


def _standing(session: Session) -> dict[str, Any]:
    edits = [
        {"action": each.action, "centre": each.sections[0].centre_mm if each.sections else None}
        for each in session.edits
    ]
    last = session.journal.last
    return {"revision": last.revision, "reader": session.reader, "edits": edits, "grades": plain(last.grades)}


def _guard(app: Flask, token: str) -> None:
    @app.before_request
    def refuse_strangers() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `polarwall review` printed.")
        if request.origin not in (None, request.host_url.rstrip("/")):
            abort(403, "Only the review's own page may ask this.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(InputError)
    def refused(error: InputError) -> tuple[Response, int]:
        return jsonify(error=str(error)), STATUSES.get(type(error), 422)

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500


@contextmanager
def _forwarding_page(address: str) -> Iterator[Path]:
    """A private file that leads to `address`. Other users can read a browser's command line, and so a token in it."""
    with TemporaryDirectory(prefix="polarwall-review-") as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
        yield page
