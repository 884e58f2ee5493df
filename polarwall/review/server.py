"""Serves a review to one reader's browser: on loopback, to whoever has the token, and no file at all."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Flask, Response, abort, g, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from polarwall.core.errors import InputError
from polarwall.review.session import OutOfDateError
from polarwall.review.splicing import NeedsConsentError

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 2_000_000  # A move of every section of a long artery takes a fifth of this.
STATUSES = {OutOfDateError: 409, NeedsConsentError: 428}
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}

Stop = Callable[[], object]


def serve(make_app: Callable[[str, Stop], Flask], port: int, browse: bool, announce: Callable[[str], object]) -> None:
    """Until Ctrl+C. `make_app` is given the token, and a way to stop sooner. `announce` hears the page's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its lines would hold the token.
    token = secrets.token_urlsafe()
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Choose another, or leave out --port.") from error
    app = make_app(token, lambda: server.shutdown())
    with listener:
        server = make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
    with _forwarding_page(address) as page:
        announce(address)
        if browse:
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        server.serve_forever()


def guarded_app(token: str, reworded: Callable[[str], str] = str) -> Flask:
    """It answers one request at a time, and gives a refusal as JSON, after `reworded` has seen its message."""
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    one_at_a_time = threading.Lock()

    @app.before_request
    def refuse_strangers() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `polarwall review` printed.")
        if request.origin not in (None, request.host_url.rstrip("/")):
            abort(403, "Only the review's own page may ask this.")
        g.has_turn = one_at_a_time.acquire()

    @app.teardown_request
    def end_turn(_: object) -> None:
        if g.pop("has_turn", False):
            one_at_a_time.release()

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(InputError)
    def refused(error: InputError) -> tuple[Response, int]:
        return jsonify(error=reworded(str(error))), STATUSES.get(type(error), 422)

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    return app


@contextmanager
def _forwarding_page(address: str) -> Iterator[Path]:
    """A private file that leads to `address`. Other users can read a browser's command line, and so a token in it."""
    with TemporaryDirectory(prefix="polarwall-review-") as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
        yield page
