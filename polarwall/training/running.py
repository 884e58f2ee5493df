"""`polarwall.train`. It needs torch only once there is something to train."""

from collections.abc import Callable, Collection
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.networks.bundles import NETWORKS
from polarwall.training.plan import Choices, make_plan

TRAINING_MODULES = ("torch", "monai", "ignite", "fire", "onnxscript")


def train(
    data: str | PathLike[str],
    output: str | PathLike[str],
    *,
    networks: Collection[str] = ("polar",),
    steps: int | None = None,
    bundle: str | PathLike[str] | None = None,
    from_nothing: bool = False,
    labelled_share: float | None = None,
    check: bool = False,
    overwrite: bool = False,
    say: Callable[[str], object] = print,
) -> None:
    """Fine-tune on the labelled scans in `data`, and write a bundle to `output`. `check` only shows what was found."""
    if not networks or not set(networks) <= set(NETWORKS):
        raise InputError(f"The networks to train must be a list of some of: {', '.join(NETWORKS)}.")
    if not check and not all(find_spec(name) for name in TRAINING_MODULES):
        raise InputError('Training needs torch and MONAI. In a clone of polarwall, run: pip install ".[torch]"')
    chosen = tuple(name for name in reversed(NETWORKS) if name in networks)
    choices = Choices(chosen, steps, labelled_share, from_nothing)
    plan = make_plan(Path(data), Path(output), Path(bundle) if bundle else None, choices, overwrite, say)
    if not check:
        from polarwall.training.tuning import carry_out

        carry_out(plan, say)
