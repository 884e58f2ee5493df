"""Coded names for a cohort's studies, and what a blinded reader may see of one."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from polarwall.analysis import Analysis
from polarwall.core.errors import InputError
from polarwall.core.scan import Source
from polarwall.review.cautions import warnings_from

KEY = "blinding.json"
LETTERS = "ACDEFHJKMNPRTUVWXY3479"  # None is easily taken for another.
CODE_LENGTH = 6


def codes_for(names: Iterable[str], results: Path) -> dict[str, str]:
    """A random code for each study. It is kept in `results`, so it is the same for every reader and every day."""
    path = results / KEY
    try:
        with FileLock(results / f".{KEY}.lock"):
            codes = json.loads(path.read_bytes()) if path.exists() else {}
            taken = set(codes.values())
            for name in names:
                while name not in codes:
                    code = "".join(secrets.choice(LETTERS) for _ in range(CODE_LENGTH))
                    if code not in taken:
                        codes[name] = code
                        taken.add(code)
            unfinished = results / f".{KEY}.part"
            unfinished.write_text(json.dumps(codes, indent=1) + "\n", encoding="utf-8")
            unfinished.replace(path)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"Cannot keep the codes in {path}. Check that it is whole, and may be written.") from error
    return codes


def blinded(analysis: Analysis, code: str) -> Analysis:
    """Without what the scan's files say, and without the warnings of reading them, which may name a series."""
    analysis = replace(analysis, scan=replace(analysis.scan, source=Source()), label=code)
    warnings = warnings_from(analysis, analysis.arteries, analysis.review.grades if analysis.review else ())
    return replace(analysis, warnings=(*warnings, *analysis.plaque.warnings))
