"""The choices that a site can make, and the YAML file that holds them."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import msgspec

from polarwall.core.errors import InputError

MAX_SETTINGS_BYTES = 100_000
STUDY_TIMEOUT_S = 300  # In a batch. The largest protocol takes a thirtieth of it.
# More is a percentage or another unit, and would mark nothing.
HIGHEST = {"review_above": 1, "plaque_above_mm": 20, "haemorrhage_ratio": 10}
BLANKS = ("", "~", "null")
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class Plane(StrEnum):
    NORMAL = "normal"  # Measure across the artery.
    ACQUIRED = "acquired"  # Measure in the scan's axial slices, as their readers do.


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class Weighting(StrEnum):
    T1 = "T1"
    T2 = "T2"
    PD = "PD"


class Dimensions(StrEnum):
    TWO = "2D"
    THREE = "3D"


@dataclass(frozen=True)
class SeriesRule:
    """Which series of an exam may be chosen. None allows any."""

    description: str | None = None  # Part of the series' description, in any letter case; * and ? are wildcards.
    weighting: Weighting | None = None
    dimensions: Dimensions | None = None
    post_contrast: bool | None = None


@dataclass(frozen=True)
class Settings:
    plane: Plane = Plane.NORMAL
    review_above: float | None = None  # A section whose uncertainty is higher is marked. None takes the bundle's.
    plaque_above_mm: float = 2.0  # A thicker wall is plaque.
    window_mm: float = 10.0  # How far the window reaches on either side of the bifurcation.
    series: SeriesRule = SeriesRule()
    haemorrhage_ratio: float = field(default=2.0, kw_only=True)  # Wall this many times as bright as muscle on MP-RAGE.
    refusal_notice: bool = field(default=False, compare=False)  # For the Deploy application. It changes no result.


def load_settings(path: str | PathLike[str], ignoring: tuple[str, ...] = ()) -> Settings:
    """Read a YAML file. What it leaves out keeps its default. `ignoring` names top-level keys that others read."""
    root = read_yaml(path := Path(path))
    if root and root.id == "mapping":
        root.value = [(key, value) for key, value in root.value if key.value not in ignoring]
    return Settings() if root is None or _is_blank(root) else _build(Settings, root, path)


def read_yaml(path: Path) -> Any:
    """Its nodes, which keep their line and their text, so that 010 or NO is not made a number or a truth."""
    import yaml

    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_SETTINGS_BYTES:,} bytes for settings. Check the path.")
        return yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path of the settings file.") from error
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"Line {mark.line + 1} of {path}" if mark else path
        remedy = (
            "Write `name: value` lines in UTF-8, indent with spaces, use no tabs or non-breaking spaces, "
            "and quote text that starts with * or ?."
        )
        raise InputError(f"{place} is not valid YAML. {remedy}") from error


def _is_blank(node: Any) -> bool:
    return node.id == "scalar" and node.value.lower() in BLANKS


def _refusal(node: Any, path: Path, fault: str) -> InputError:
    return InputError(f"Line {node.start_mark.line + 1} of {path}: {fault}")


def _build(group: Any, node: Any, path: Path) -> Any:
    """A dataclass from a YAML mapping. msgspec reads one value at a time, so that a refusal can name its line."""
    kinds = {each.name: each.type for each in fields(group)}
    if node.id != "mapping":
        raise _refusal(node, path, f"expected `name: value` lines, with names from: {', '.join(kinds)}.")
    nodes = {}
    for key, value in node.value:
        name = key.value.lower().replace("-", "_") if key.id == "scalar" else ""
        if name not in kinds:
            raise _refusal(key, path, f"there is no setting {name!r} here. Use one of: {', '.join(kinds)}.")
        if name in nodes:
            raise _refusal(key, path, f"{name} is set twice. Remove one.")
        nodes[name] = value
    return group(**{name: _value(name, kinds[name], n, path) for name, n in nodes.items() if not _is_blank(n)})


def _value(name: str, kind: Any, node: Any, path: Path) -> Any:
    """The first reading of the text that msgspec accepts for the field's type."""
    if is_dataclass(kind):
        return _build(kind, node, path)
    if node.id != "scalar":
        raise _refusal(node, path, f"{name} takes a single value. Quote text that has brackets.")
    text = " ".join(node.value.split())
    number, truth = _number(text), TRUTHS.get(text.lower())
    if name in HIGHEST and number and number > HIGHEST[name]:
        raise _refusal(node, path, f"{name} is {text}, which nothing reaches. Write a number up to {HIGHEST[name]}.")
    for reading in (text, text.lower(), text.upper(), number, truth):
        with suppress(msgspec.ValidationError):
            if (value := msgspec.convert(reading, kind)) is not None:
                return value
    raise _refusal(node, path, f"{name} is {text!r}. Write {_expected(kind)}.")


def _expected(kind: Any) -> str:
    kind = (get_args(kind) or (kind,))[0]  # Of `X | None`, X.
    if kind is float:
        return "a number of 0 or more, such as 0.3"
    return f"one of: {', '.join(TRUTHS if kind is bool else kind)}"


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
