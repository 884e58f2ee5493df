"""A whole analysis as a MONAI inferer, for the bundle's inference.yaml."""

from os import PathLike

import torch
from monai.inferers import Inferer

from polarwall.analysis import Analysis
from polarwall.core.scan import Scan
from polarwall.networks.engine import load_networks
from polarwall.networks.in_torch import with_modules
from polarwall.pipeline import analyze
from polarwall.settings import Device, Settings


class AnalysisInferer(Inferer):
    """Its `network` is the polar one. `bundle` gives the calibration and the tracker's evidence."""

    def __init__(
        self,
        detector: torch.nn.Module,
        distance: torch.nn.Module,
        triplet: torch.nn.Module,
        bundle: str | PathLike[str],
        centres: str | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.finders = [detector, distance, triplet]
        self.bundle, self.centres, self.settings = bundle, centres, settings

    def __call__(self, scan: Scan, network: torch.nn.Module) -> Analysis:  # type: ignore[override]
        device = str(next(network.parameters()).device)
        networks = with_modules(load_networks(self.bundle, Device.CPU), [*self.finders, network], device)
        return analyze(scan, self.centres, settings=self.settings, bundle=networks)


def prepare_batch(batch: dict[str, Scan], device: torch.device, non_blocking: bool = False) -> tuple[Scan, None]:
    """A scan is no tensor, and the analysis itself takes it to the device."""
    return batch["image"], None
