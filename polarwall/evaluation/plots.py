"""An evaluation's pictures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from polarwall.evaluation.cohort import Outcome, pooled
from polarwall.evaluation.labels.pictures import png, sheet
from polarwall.evaluation.scored import Mode
from polarwall.evaluation.statistics import columns_of, limits_of_agreement

TITLES = {
    "max_thickness_mm": "Maximum thickness, mm",
    "mean_thickness_mm": "Mean thickness, mm",
    "lumen_area_mm2": "Lumen area, mm2",
    "wall_area_mm2": "Wall area, mm2",
    "nwi": "NWI",
}


def bland_altman(outcomes: Sequence[Outcome]) -> bytes:
    figure = Figure((3.6 * len(TITLES), 7.2))
    figure.subplots_adjust(0.045, 0.07, 0.99, 0.9, wspace=0.38, hspace=0.35)
    figure.suptitle("Each section that was found, with the bias and the 95% limits of agreement")
    for row, mode in zip(figure.subplots(len(Mode), len(TITLES)), Mode, strict=True):
        columns = columns_of(pooled(outcomes, mode))
        for axes, (name, title) in zip(row, TITLES.items(), strict=True):
            found, true = (columns[f"{source}_{name}"][columns["missed"] == 0] for source in ("found", "true"))
            axes.scatter((found + true) / 2, found - true, s=8, alpha=0.5, linewidths=0)
            axes.set(xlabel="Mean of found and label", ylabel="Found − label")
            axes.set_title(f"{title} ({mode})", fontsize=10, y=1)
            axes.margins(y=0.12)
            limits = limits_of_agreement(found - true) if len(found) > 1 else ()
            for level, style in zip(limits, ("--", "-", "--"), strict=False):
                axes.axhline(level, color="0.3", linestyle=style, linewidth=1)
                axes.text(0.99, level, f"{level:+.2f}", transform=axes.get_yaxis_transform(), ha="right", va="bottom")
    return png(figure)


def worst(outcomes: Sequence[Outcome], mode: Mode) -> bytes:
    dices, tiles = zip(*(each for outcome in outcomes for each in outcome.worst[mode]), strict=True)
    return sheet([tiles[at] for at in np.argsort(dices)], f"The worst sections ({mode}): labels yellow, found blue")
