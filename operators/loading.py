"""From files to the image of one series."""

import os
from pathlib import Path
from typing import Any

from holoscan.core import ExecutionContext, InputContext, OutputContext
from monai.deploy.core import ConditionType, Fragment, Image, Operator, OperatorSpec
from monai.deploy.core.domain import StudySelectedSeries

from polarwall.core.errors import InputError
from polarwall.inputs import read
from polarwall.settings import Settings

from .domain import to_image, to_selection
from .stage import Stage


class SeriesLoaderOperator(Operator):
    """Chooses the black-blood series of an exam and loads it. Give it a CountCondition, as it has no input."""

    def __init__(
        self,
        fragment: Fragment,
        *args: Any,
        input_folder: Path,
        series: str | int | None = None,
        settings: Settings | None = None,
        **kwargs: Any,
    ) -> None:
        self.input_folder, self.series, self.settings = input_folder, series, settings
        super().__init__(fragment, *args, **kwargs)

    def setup(self, spec: OperatorSpec) -> None:
        spec.output("image")
        spec.output("study_selected_series_list").condition(ConditionType.NONE)  # May be left unconnected.

    def compute(self, op_input: InputContext, op_output: OutputContext, context: ExecutionContext) -> None:
        scan = read(self.input_folder, self.series, self.settings)
        op_output.emit(to_image(scan), "image")
        op_output.emit(to_selection(scan), "study_selected_series_list")


class SelectedSeriesLoaderOperator(Stage):
    """Loads the series that the SDK's selector chose. It reads the files again, since the SDK's loader drops some."""

    takes, gives = "study_selected_series_list", "image"

    def apply(self, studies: list[StudySelectedSeries]) -> Image:
        chosen = {each.series.SeriesInstanceUID: each.series for study in studies for each in study.selected_series}
        if len(chosen) != 1:
            raise InputError(f"The selector chose {len(chosen)} series. Give it rules that match exactly one.")
        uid, series = chosen.popitem()
        folders = [Path(each.get_native_sop_instance().filename).parent for each in series.get_sop_instances()]
        return to_image(read(os.path.commonpath(folders), uid))
