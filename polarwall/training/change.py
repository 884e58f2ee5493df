"""What training did to the scores of the held-out patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarwall.evaluation.cohort import Outcome, pooled
from polarwall.evaluation.labels.summary import aligned, amount
from polarwall.evaluation.report import TITLES, written
from polarwall.evaluation.scored import Mode
from polarwall.evaluation.statistics import Columns, Estimate, by_patient, columns_of, mean

SHOWN = ("wall_dice", "lumen_dice", "missed")
NOTICEABLE_DICE = 0.005
OFTEN_MISSED = 0.1


@dataclass(frozen=True)
class Row:
    mode: Mode
    figure: str
    before: float
    after: float
    difference: Estimate


@dataclass(frozen=True)
class Change:
    tested_on: str
    rows: tuple[Row, ...]

    @property
    def _dice_gains(self) -> dict[Mode, float]:
        return {row.mode: row.after - row.before for row in self.rows if row.figure == "wall_dice"}

    @property
    def is_worse(self) -> bool:
        return min(self._dice_gains.values()) <= -NOTICEABLE_DICE

    @property
    def verdict(self) -> str:
        dice = self._dice_gains
        worst = min(dice, key=dice.__getitem__)
        if self.is_worse:
            loss = f"wall Dice ({worst}) fell by {-dice[worst]:.3f}"
            return f"The new weights are WORSE than the starting ones: {loss}. Keep using the starting ones."
        if max(dice.values()) < NOTICEABLE_DICE:
            return "The new weights are no better than the starting ones."
        return "The new weights are better than the starting ones."

    def cells(self) -> list[list[str]]:
        rows = [
            [
                f"{TITLES[row.figure]} ({row.mode})",
                f"{row.before:.3f}",
                f"{row.after:.3f}",
                written(row.difference, "+.3f"),
            ]
            for row in self.rows
        ]
        return [["", "Before", "After", "Change (95% interval)"], *rows]

    def as_text(self, trained: Sequence[str]) -> str:
        missed = (
            "detector" not in trained and max(row.after for row in self.rows if row.figure == "missed") > OFTEN_MISSED
        )
        hint = " Many sections are missed: `--network all` also trains the networks that find arteries." * missed
        return f"Held out: {self.tested_on}.\n{aligned(self.cells())}\n\n{self.verdict}{hint}"


def change_between(before: Sequence[Outcome], after: Sequence[Outcome]) -> Change:
    rows = []
    for mode in Mode:
        old, new = (columns_of(pooled(outcomes, mode)) for outcomes in (before, after))
        patients = np.array([each.patient for each in pooled(before, mode)])
        shown = [name for name in SHOWN if name != "missed" or mode == Mode.AUTOMATIC]
        differences = by_patient(_means, {name: new[name] - old[name] for name in shown}, patients)
        rows += [Row(mode, name, mean(old[name]), mean(new[name]), differences[name]) for name in shown]
    return Change(amount([outcome.case for outcome in before]), tuple(rows))


def _means(columns: Columns) -> dict[str, float]:
    return {name: mean(column) for name, column in columns.items()}
