"""What a labels.yaml or dataset.json states: what the values of a label map mean, and a case's patient or series."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from polarwall.core.artery import Name, Side
from polarwall.core.errors import InputError
from polarwall.evaluation.labels.case import CAROTIDS
from polarwall.outputs.labels import LUMEN_VALUES
from polarwall.reading.damage import refusing_damage
from polarwall.settings import read_yaml

FILE_NAMES = ("labels.yaml", "labels.yml")
DATASET = "dataset.json"  # nnU-Net's.
SIDES = {"left": Side.LEFT, "l": Side.LEFT, "right": Side.RIGHT, "r": Side.RIGHT}
NAMES = {"cca": Name.CCA, "ica": Name.ICA, "eca": Name.ECA, "common": Name.CCA, "internal": Name.ICA}
NAMES |= {"external": Name.ECA}
PARTS = {"lumen": False, "wall": True, "outer": True, "plaque": True}
IGNORED = ("ignore", "background")
EXAMPLE = "lines such as `1: left ICA lumen`, `2: wall` or `3: ignore`"


@dataclass(frozen=True)
class Meaning:
    wall: bool  # Or else lumen.
    side: Side | None = None
    name: Name | None = None

    @property
    def external(self) -> bool | None:
        return None if self.name is None else self.name == Name.ECA


Meanings = dict[int, Meaning | None]  # By value or segment number. None is for those to ignore.
OWN: Meanings = {
    lumen + wall: Meaning(wall, side, name) if name in CAROTIDS else None
    for (side, name), lumen in LUMEN_VALUES.items()
    for wall in (False, True)
}


@dataclass(frozen=True)
class Stated:
    values: Meanings | None = None
    patient: str | None = field(default=None, repr=False)
    series: str | None = None


def words_of(text: str) -> list[str]:
    """`leftICA_Wall` has three."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{3})(?=[A-Z][a-z])", " ", text).lower())


def parts_in(meanings: Meanings) -> set[str]:
    return {"wall" if meaning.wall else "lumen" for meaning in meanings.values() if meaning}


def meaning_of(text: str) -> Meaning | None:
    """None unless the words name one part, and at most one side and one artery."""
    words = words_of(text)
    parts = {PARTS[word] for word in words if word in PARTS}
    sides = {SIDES[word] for word in words if word in SIDES}
    names = {NAMES[word] for word in words if word in NAMES}
    names = {Name.CAROTID} if names == {Name.CCA, Name.ICA} else names
    if len(parts) != 1 or len(sides) > 1 or len(names) > 1:
        return None
    return Meaning(parts.pop(), next(iter(sides), None), next(iter(names), None))


def stated_for(folder: Path, root: Path) -> Stated:
    """From the files in `folder` and the folders above it, as far as `root`. The nearest one wins."""
    stated = Stated() if folder == root else stated_for(folder.parent, root)
    if (folder / DATASET).is_file() and (values := _dataset_values(folder / DATASET)):
        stated = replace(stated, values=values)
    for path in sorted(each for each in folder.glob("*") if each.name.lower() in FILE_NAMES and each.is_file()):
        stated = replace(stated, **_read(path))
    return stated


def _dataset_values(path: Path) -> Meanings:
    """Those whose names are understood, if one is a wall. Version 2 lists values by name, and version 1 the reverse."""
    with refusing_damage(path):
        labels = json.loads(path.read_bytes()).get("labels")
    if not isinstance(labels, dict):
        return {}
    names = {value: name for name, value in labels.items() if isinstance(value, int)}
    names |= {int(value): str(name) for value, name in labels.items() if value.isdecimal()}
    values = {value: meaning_of(name) for value, name in names.items() if meaning_of(name) or name.lower() in IGNORED}
    return values if "wall" in parts_in(values) else {}


def _read(path: Path) -> dict:
    root = read_yaml(path)
    entries = _entries(root, path) if root else {}
    if set(entries) - {"values", "patient", "series"}:
        raise InputError(f"{path} may state only `values`, `patient` and `series`. Under `values:`, indent {EXAMPLE}.")
    return {key: _values(node, path) if key == "values" else _text(node, path) for key, node in entries.items()}


def _entries(node: yaml.Node, path: Path) -> dict[str, yaml.Node]:
    entries = {_text(key, path).lower(): value for key, value in node.value} if node.id == "mapping" else {}  # type: ignore[attr-defined]
    if not entries or len(entries) < len(node.value):
        raise InputError(f"Line {node.start_mark.line + 1} of {path}: expected `name: value` lines, each name once.")
    return entries


def _text(node: yaml.Node, path: Path) -> str:
    if not (isinstance(node, yaml.ScalarNode) and node.value.strip()):
        raise InputError(f"Line {node.start_mark.line + 1} of {path}: expected a single word, number or phrase.")
    return node.value.strip()


def _values(node: yaml.Node, path: Path) -> Meanings:
    if isinstance(node, yaml.ScalarNode) and node.value.lower() == "polarwall":
        return OWN
    values = {}
    for key, entry in _entries(node, path).items():
        text = _text(entry, path)
        meaning = meaning_of(text)
        known = set(words_of(text)) <= {*SIDES, *NAMES, *PARTS, "carotid", "artery", "vessel", "or", "and"}
        if not key.isdecimal() or not (text.lower() in IGNORED or (meaning and known)):
            raise InputError(f"Line {entry.start_mark.line + 1} of {path} is not understood. Write {EXAMPLE}.")
        values[int(key)] = meaning
    return values
