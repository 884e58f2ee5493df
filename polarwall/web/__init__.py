"""What every page shares: its frame, its style and its plotting library. A page is one file that loads nothing."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from polarwall import __version__
from polarwall.outputs.tables import RESEARCH_USE
from polarwall.web.sides import side_stenosis

ROOT = Path(__file__).parents[1]
MISSING = "–"


def render(template: str, **values: Any) -> str:
    """`template` is a path within the package. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(values)


def number(value: float | None, decimals: int = 0, sign: str = "") -> str:
    """With a true minus, and no sign on zero."""
    if value is None:
        return MISSING
    return f"{value:{sign if round(value, decimals) else ''}z.{decimals}f}".replace("-", "−")


def _embed(*paths: str) -> Markup:
    return Markup("\n".join((ROOT / path).read_text(encoding="utf-8") for path in paths))


_TEMPLATES = Environment(
    loader=FileSystemLoader(ROOT), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals |= {"embed": _embed, "zip": zip, "version": __version__, "research_use": RESEARCH_USE}
_TEMPLATES.filters |= {"number": number, "side_stenosis": side_stenosis}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
