"""A review as its page drives it, without a browser."""

import csv
import json
import re

import numpy as np

from polarwall.networks.engine import load_networks
from polarwall.review.server import make_app
from polarwall.review.session import Session

TOKEN = "the-token"


class Tab:
    """Knows the revision that it last saw."""

    def __init__(self, app):
        self.app, self.client = app, app.test_client()
        page = self.client.get(f"/?token={TOKEN}").text
        self.state = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])

    @staticmethod
    def of(folder, scan, reader="A Reader"):
        return Tab(make_app(Session(folder, scan, load_networks(), reader), TOKEN, on_finish=lambda: None))

    def post(self, route, status=200, **body):
        reply = self.client.post(f"/{route}?token={TOKEN}&revision={self.state['revision']}", json=body)
        assert reply.status_code == status, reply.text
        self.state = reply.json if status == 200 else self.state
        return reply.json.get("error")

    def drag(self, key, lumen_mm=0.0, outer_mm=0.0, status=200):
        """Widen each contour all round."""
        section = next(each for each in self.sections() if each["key"] == list(key))
        points = [np.reshape(section[name], (-1, 2)) for name in ("lumen", "outer")]
        lumen, outer = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in points)
        moves = {"lumen_moves_mm": (lumen * lumen_mm).tolist(), "outer_moves_mm": (outer * outer_mm).tolist()}
        return self.post("edit/drag", status, section=key, **moves)

    def sections(self):
        return [section for track in self.state["study"]["tracks"] for section in track["sections"]]


def rows_in(folder):
    return list(csv.DictReader((folder / "sections.csv").read_text().splitlines()))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])
