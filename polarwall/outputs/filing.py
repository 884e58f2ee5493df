"""The UIDs, numbers and names under which an archive files the DICOM outputs."""

from dataclasses import dataclass
from typing import Any

from pydicom import Dataset

from polarwall import __version__
from polarwall.core.scan import Source
from polarwall.reading.source import derived_uid

PRODUCT = "polarwall"
SERIES = {
    "seg": (9001, "segmentation"),
    "sr": (9002, "measurements"),
    "overlay": (9003, "contours"),
    "plaque": (9005, "plaque components"),
    "notice": (9004, "analysis refused"),
}


@dataclass(frozen=True)
class Filing:
    """UIDs follow from the source and the result: a retry repeats them, and a different result never does."""

    images: tuple[Dataset, ...]
    seed: str
    kind: str  # For titles: see `kind_of`.

    @staticmethod
    def of(source: Source, results: str, kind: str = "Carotid") -> "Filing":
        seed = derived_uid([str(image.SOPInstanceUID) for image in source.images], results)
        return Filing(source.images, seed, kind)

    @property
    def instances(self) -> list[Dataset]:
        """One header for each source file, however many slices it holds."""
        return list({image.SOPInstanceUID: image for image in self.images}.values())

    def uid(self, *role: object) -> str:
        return derived_uid(self.seed, *role)

    def instance(self, kind: str, number: int = 1) -> dict[str, Any]:
        """The arguments that every highdicom object takes."""
        series_number, content = SERIES[kind]
        return {
            "series_instance_uid": self.uid(kind),
            "series_number": series_number,
            "series_description": f"{self.kind} wall {content} (research)",
            "sop_instance_uid": self.uid(kind, number),
            "instance_number": number,
            "manufacturer": PRODUCT,
            "manufacturer_model_name": PRODUCT,
            "software_versions": __version__,
            "device_serial_number": "1",
            "specific_character_set": self.images[0].SpecificCharacterSet,
        }
