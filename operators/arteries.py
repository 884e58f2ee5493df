"""From an image to its outlined arteries."""

from pathlib import Path
from typing import Any

from monai.deploy.core import Fragment, Image

from polarwall import pipeline
from polarwall.analysis import Analysis
from polarwall.networks.engine import Networks, load_networks
from polarwall.settings import Settings

from .domain import to_scan
from .stage import Stage


class NetworkStage(Stage):
    """Without `networks`, it runs the shipped ones, on a GPU if torch finds one."""

    def __init__(self, fragment: Fragment, *args: Any, networks: Networks | None = None, **kwargs: Any) -> None:
        self.networks = networks or load_networks()
        super().__init__(fragment, *args, **kwargs)


class LocalisationOperator(NetworkStage):
    """Finds the lumens that may be a carotid's, with the detector and the distance map."""

    takes, gives = "image", "located"

    def apply(self, image: Image) -> pipeline.Located:
        return pipeline.locate(to_scan(image), self.networks)


class TrackletOperator(NetworkStage):
    """Joins the lumens into tracklets, merges those with the triplet network, and keeps the carotids' centrelines."""

    takes, gives = "located", "tracked"

    def apply(self, located: pipeline.Located) -> pipeline.Tracked:
        return pipeline.follow(located, self.networks)


class GivenCentresOperator(Stage):
    """Takes the centrelines from a centres file, in place of localisation and tracklets."""

    takes, gives = "image", "tracked"

    def __init__(self, fragment: Fragment, *args: Any, centres: Path, **kwargs: Any) -> None:
        self.centres = centres
        super().__init__(fragment, *args, **kwargs)

    def apply(self, image: Image) -> pipeline.Tracked:
        return pipeline.follow_given(to_scan(image), self.centres)


class PolarSegmentationOperator(NetworkStage):
    """Outlines the lumen and wall of every section, with its uncertainty."""

    takes, gives = "tracked", "analysis"

    def __init__(self, fragment: Fragment, *args: Any, settings: Settings | None = None, **kwargs: Any) -> None:
        self.settings = settings or Settings()
        super().__init__(fragment, *args, **kwargs)

    def apply(self, tracked: pipeline.Tracked) -> Analysis:
        return pipeline.segment(tracked, self.networks, self.settings)
