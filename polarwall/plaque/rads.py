"""A side's Carotid Plaque-RADS category, with the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from polarwall.core.components import Cap, Component, Statement
from polarwall.plaque.summary import PlaqueSummary

THICK_PLAQUE_MM = 3.0


@dataclass(frozen=True)
class Rads:
    category: str
    is_least: bool  # The true category may be higher, since something has not been assessed.
    evidence: str

    def __str__(self) -> str:
        return f"at least {self.category}" if self.is_least else self.category


def plaque_rads(
    thickest_mm: float, plaque_above_mm: float, arteries: Sequence[PlaqueSummary], statement: Statement | None
) -> Rads:
    """`arteries` are the side's common and internal carotids."""
    parts = Component.HAEMORRHAGE, Component.ULCER
    haemorrhage, ulcer = ([each.of(part).volume_mm3 for each in arteries] for part in parts)
    bleeds, cap = any(haemorrhage), statement.cap if statement else None
    is_ulcerated, is_thick = statement.ulcer if statement else any(ulcer), thickest_mm >= THICK_PLAQUE_MM
    categories = {  # The first that applies.
        "4c": statement and statement.thrombus,
        "4b": cap == Cap.RUPTURED,
        "4a": bleeds,
        "3c": is_ulcerated,
        "3b": is_thick and cap == Cap.THIN,
        "3a": is_thick and cap == Cap.THICK,
        "3": is_thick,
        "2": thickest_mm > plaque_above_mm,
        "1": True,
    }
    category = next(name for name, applies in categories.items() if applies)
    may_bleed = not bleeds and None in haemorrhage

    evidence = [f"CCA or ICA wall up to {thickest_mm:.1f} mm"]
    if bleeds:
        evidence.append(f"{'at least ' * (None in haemorrhage)}{sum(filter(None, haemorrhage)):.0f} mm3 of haemorrhage")
    else:
        evidence.append("haemorrhage not assessed" if may_bleed else "no haemorrhage")
    if statement:
        evidence += statement.words
    else:
        evidence += ["an accepted ulcer"] * is_ulcerated + ["cap, ulcer and thrombus not stated by a reader"]
    return Rads(category, not statement or (may_bleed and category[0] in "23"), "; ".join(evidence))
