"""Turns whatever a library makes of a damaged file into a refusal."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from polarwall.core.errors import InputError

# With surrogates, line separators and overrides of direction. Other spaces and invisible marks are parts of names.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def damaged(name: object) -> str:
    return f"{name} is damaged or cut short. Copy or export it again."


@contextmanager
def refusing_damage(name: object) -> Iterator[None]:
    """Parsers raise almost any exception on bad bytes. Their messages and warnings may quote a patient's details."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {name}. Check the path, and that you may read it.") from error
    except Exception as error:
        raise InputError(damaged(name)) from error


def printable(text: object) -> str:
    """Text from a header or a file's name, without the control characters that a terminal would obey."""
    return CONTROLS.sub(" ", str(text)).strip(" ")
