"""The checksum that a finished review leaves in results.json. It shows a later change, but it is no signature."""

import hashlib
import json
from pathlib import Path
from typing import Any

from polarwall.core.errors import InputError


def checksum_of(results: dict[str, Any]) -> str:
    """The SHA-256 of all that a reviewed results.json holds but the checksum itself, however its text is laid out."""
    rest = results | {"review": results["review"] | {"checksum": None}}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def check_unaltered(results: dict[str, Any], path: Path) -> None:
    """Automatic results have no checksum, and nor have those that version 0.1.0 finished."""
    review = results["review"] or {}
    if "earlier_sign_offs" in review and review.get("checksum") != checksum_of(results):
        raise InputError(
            f"{path} was altered after its review was finished: its checksum does not match. Restore it from a copy."
        )
