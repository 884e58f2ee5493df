"""One stenosis for a side, from the summaries of its arteries, as the report and a cohort's index both give it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from polarwall.measurement.stenosis import MissingReason

MAY_HIDE_A_THROAT = (
    MissingReason.GAP,
    MissingReason.NO_FLOW,
    MissingReason.UNRESOLVED,
    MissingReason.BEYOND,
    MissingReason.LONE,
    MissingReason.GREY,
)


@dataclass(frozen=True)
class SideStenosis:
    """Either the tightest, or the reason and any lower bound."""

    percent: float | None = None
    missing: MissingReason | None = None
    at_least_percent: float | None = None


def side_stenosis(summaries: Iterable[Mapping[str, Any]]) -> SideStenosis:
    """`summaries` are those of the side's main artery. A blank in any of them may hide a tighter place."""
    summaries = list(summaries)

    def given(name: str) -> list[Any]:
        return [each[name] for each in summaries if each.get(name) is not None]

    measured, reasons = given("stenosis_percent"), given("stenosis_blank_reason")
    hiding = [each for each in MAY_HIDE_A_THROAT if each in reasons]
    if measured and not hiding:
        return SideStenosis(max(measured))
    missing = next(iter(hiding or reasons), None)
    bound = max(measured + given("stenosis_at_least_percent"), default=None)
    return SideStenosis(missing=missing, at_least_percent=bound or None)
