"""One bundle's scores on many labelled cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from polarwall.evaluation.labels.case import Case, Tile
from polarwall.evaluation.labels.pictures import tile
from polarwall.evaluation.scored import Mode, Scored, scored, with_no_help, with_true_centres
from polarwall.networks.engine import Networks
from polarwall.pipeline import prepare

WORST_OF_A_CASE = 3  # In each mode. More would let one bad scan fill the page.


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one case."""

    case: Case
    sections: dict[Mode, list[Scored]]
    refusal: str | None  # Why automatic analysis gave nothing.
    worst: dict[Mode, list[tuple[float, Tile]]]  # With their wall Dice.


def evaluate(cases: Sequence[Case], networks: Networks, progress: Callable[[str], object]) -> list[Outcome]:
    outcomes = []
    for number, case in enumerate(cases, 1):
        progress(f"Scoring case {number} of {len(cases)}")
        outcomes.append(_outcome(case, networks))
    return outcomes


def pooled(outcomes: Sequence[Outcome], mode: Mode) -> list[Scored]:
    return [section for outcome in outcomes for section in outcome.sections[mode]]


def _outcome(case: Case, networks: Networks) -> Outcome:
    scan = prepare(case.scan())
    automatic, refusal = with_no_help(case.runs, scan, networks)
    pairs = {Mode.TRUE_CENTRES: list(with_true_centres(case.runs, scan, networks)), Mode.AUTOMATIC: automatic}
    sections = {mode: scored(case.runs, pairs[mode], case.patient) for mode in Mode}

    def pictured(each: Scored) -> tuple[float, Tile]:
        dice, artery = each.scores["wall_dice"], f"{each.side or ''} {each.name}".strip()
        verdict = f"Dice {dice:.2f}" if each.pair.found else "missed"
        title = f"{case.name}\n{artery}, z {each.pair.label.centre_mm[2]:.0f} mm: {verdict}"
        return dice, tile(title, scan, each.pair.label, each.pair.found)

    ranked = {mode: sorted(sections[mode], key=lambda each: each.scores["wall_dice"]) for mode in Mode}
    return Outcome(case, sections, refusal, {mode: [*map(pictured, ranked[mode][:WORST_OF_A_CASE])] for mode in Mode})
