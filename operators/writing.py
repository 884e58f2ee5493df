"""From an analysis to files, or to an image for other operators."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from holoscan.core import ExecutionContext, InputContext, OutputContext
from monai.deploy.core import Fragment, Image, Operator, OperatorSpec

from polarwall.analysis import Analysis
from polarwall.outputs.labels import rasterise

from .domain import to_image
from .stage import Stage


class ResultWriterOperator(Operator):
    """Writes the DICOM SEG, the SR with its uncertainty, and every other output: all of them or none."""

    def __init__(
        self, fragment: Fragment, *args: Any, output_folder: Path, overwrite: bool = False, **kwargs: Any
    ) -> None:
        self.output_folder, self.overwrite = output_folder, overwrite
        self.written: Analysis | None = None
        super().__init__(fragment, *args, **kwargs)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("analysis")

    def compute(self, op_input: InputContext, op_output: OutputContext, context: ExecutionContext) -> None:
        analysis: Analysis = op_input.receive("analysis")
        analysis.save(self.output_folder, overwrite=self.overwrite)
        self.written = analysis


class LabelImageOperator(Stage):
    """The values of labels.nii.gz, on the grid of the image that was analysed."""

    takes, gives = "analysis", "seg_image"

    def apply(self, analysis: Analysis) -> Image:
        return to_image(replace(analysis.scan, voxels=rasterise(analysis.arteries, analysis.scan)))
