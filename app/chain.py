"""The operators, chained from an exam to its results."""

from itertools import pairwise
from pathlib import Path

from polarwall import operators  # isort: skip (First, because it loads a library that the SDK needs.)

from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application, Operator

from polarwall.networks.engine import Networks
from polarwall.settings import Settings


class CarotidWallApp(Application):
    def __init__(
        self,
        source: Path,
        output: Path,
        networks: Networks,
        settings: Settings,
        series: str | None = None,
        centres: Path | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__(["polarwall"])  # Holoscan would otherwise read the command line too.
        self.source, self.output, self.networks, self.settings = source, output, networks, settings
        self.series, self.centres, self.overwrite = series, centres, overwrite

    def compose(self) -> None:
        once = CountCondition(self, 1)
        loader = operators.SeriesLoaderOperator(
            self, once, input_folder=self.source, series=self.series, settings=self.settings, name="load"
        )
        polar = operators.PolarSegmentationOperator(self, networks=self.networks, settings=self.settings, name="polar")
        self.writer = operators.ResultWriterOperator(
            self, output_folder=self.output, overwrite=self.overwrite, name="write"
        )
        first, *others = self._finders()
        self.add_flow(loader, first, {("image", "image")})
        for upstream, downstream in pairwise([first, *others, polar, self.writer]):
            self.add_flow(upstream, downstream)

    def _finders(self) -> list[Operator]:
        if self.centres is not None:
            return [operators.GivenCentresOperator(self, centres=self.centres, name="centres")]
        return [
            operators.LocalisationOperator(self, networks=self.networks, name="localise"),
            operators.TrackletOperator(self, networks=self.networks, name="tracklets"),
        ]
