"""The addresses of a review: those of one study, and those of a worklist that leads to many."""

from collections.abc import Callable
from typing import Any

import msgspec
from flask import Blueprint, Flask, Response, abort, redirect, request, url_for
from werkzeug import Response as AnyResponse

from polarwall.core.errors import InputError
from polarwall.outputs.plain import built, plain
from polarwall.review.dragging import Drag, Stroke
from polarwall.review.edits import GradeSide, Judge, MoveBifurcation, Rename, SetReference
from polarwall.review.outlining import AddArtery, MoveCentre, RepairTrack
from polarwall.review.pages import StudyPage
from polarwall.review.plaque import Mark, MoveMuscle, Nudge, StatePlaque
from polarwall.review.server import guarded_app
from polarwall.review.session import Session
from polarwall.review.worklist import Worklist
from polarwall.web import render

EDITS = {
    "drag": Drag,
    "stroke": Stroke,
    "judge": Judge,
    "grade": GradeSide,
    "rename": Rename,
    "reference": SetReference,
    "bifurcation": MoveBifurcation,
    "centre": MoveCentre,
    "add": AddArtery,
    "repair": RepairTrack,
    "nudge": Nudge,
    "muscle": MoveMuscle,
    "mark": Mark,
    "plaque": StatePlaque,
}


def study_app(session: Session, token: str, on_finish: Callable[[], object]) -> Flask:
    page = StudyPage(session)
    app = guarded_app(token)
    app.register_blueprint(_study_routes(lambda: page, lambda response: response.call_on_close(on_finish)))
    return app


def worklist_app(worklist: Worklist, token: str) -> Flask:
    def known(title: str) -> str:
        return title if title in worklist.entries else abort(404, "The worklist has no such study.")

    def to(endpoint: str, **where: Any) -> AnyResponse:
        return redirect(url_for(endpoint, token=token, **where))

    app = guarded_app(token, worklist.without_paths)
    studies = _study_routes(lambda title: worklist.page(known(title)), lambda _, title: worklist.close(title))
    app.register_blueprint(studies, url_prefix="/studies/<title>")

    @app.before_request
    def open_or_say_why_not() -> AnyResponse | None:
        try:
            if request.endpoint == "study.page" and request.view_args:
                worklist.page(known(request.view_args["title"]))
        except InputError:
            return to("index")
        return None

    @app.get("/")
    def index() -> str:
        progress = {title: worklist.progress(title) for title in worklist.entries}
        return render("review/assets/worklist.html", worklist=worklist, progress=progress, token=token)

    @app.get("/next")
    def next_study() -> AnyResponse:
        title = worklist.next_to_read()
        return to("study.page", title=title) if title else to("index")

    @app.get("/pair/<first>/<second>")
    def pair(first: str, second: str) -> str:
        titles = sorted((known(first), known(second)), key=list(worklist.entries).index)
        return render("review/assets/pair.html", titles=titles, token=token)

    return app


def _study_routes(page_of: Callable[..., StudyPage], on_finish: Callable[..., object]) -> Blueprint:
    """Both are given the variables of the address, and `on_finish` first the response."""
    routes = Blueprint("study", __name__)

    def change(act: Callable[[Session, str], None], where: dict[str, str]) -> Response:
        study = page_of(**where).after(lambda session: act(session, request.args.get("revision", "")))
        return Response(msgspec.json.encode(study, enc_hook=plain), mimetype="application/json")  # Faster than Flask's.

    @routes.get("/")
    def page(**where: str) -> str:
        return page_of(**where).html()

    @routes.post("/edit/<kind>")
    def edit(kind: str, **where: str) -> Response:
        try:
            wanted = built(EDITS[kind], request.json)
        except (KeyError, TypeError, ValueError, OverflowError):
            abort(400, "That is not an edit. Reload the page.")
        return change(lambda session, revision: session.edit(revision, wanted), where)

    @routes.post("/undo")
    def undo(**where: str) -> Response:
        return change(Session.undo, where)

    @routes.post("/finish")
    def finish(**where: str) -> Response:
        response = change(Session.finish, where)
        on_finish(response, **where)
        return response

    return routes
