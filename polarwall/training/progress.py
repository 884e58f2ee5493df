"""A training run's log and curves, and its place to resume from."""

import logging
import math
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import torch
from ignite.engine import Engine, Events
from monai.engines import SupervisedTrainer

from polarwall.training.cache import save_whole
from polarwall.training.schedule import TimedCosineSchedule

LOG = logging.getLogger("polarwall.training")
COLUMNS = ("step", "loss", "held_out_loss", "seconds")


class Progress:
    """A MONAI handler, to be listed last. It resumes, saves after every epoch, and stops when the schedule is over."""

    def __init__(
        self, folder: str, name: str, schedule: TimedCosineSchedule, weights: str, validator: Engine | None = None
    ) -> None:
        """`weights` is the name of the file in `folder`/models."""
        self.folder, self.name, self.schedule, self.validator = Path(folder), name, schedule, validator
        self.weights, self.checkpoint = self.folder / "models" / weights, self.folder / "checkpoints" / f"{name}.pt"
        self.losses: list[torch.Tensor] = []
        self.rows: list[list[float]] = []  # Under COLUMNS.

    def attach(self, engine: SupervisedTrainer) -> None:
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._count)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def _parts(self, engine: SupervisedTrainer) -> dict[str, Any]:
        return {"network": engine.network, "optimizer": engine.optimizer, "schedule": self.schedule}

    def _resume(self, engine: SupervisedTrainer) -> None:
        if not self.checkpoint.exists():
            self.rows = [[0, math.nan, self._held_out_loss(), 0]]
            self.schedule.load_state_dict({"last_epoch": 0, "seconds": 0.0})  # The clock starts now.
            return
        saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        for name, part in self._parts(engine).items():
            part.load_state_dict(saved[name])
        self.rows = saved["rows"]
        engine.state.epoch, engine.state.iteration = saved["epoch"], int(self.rows[-1][0])
        LOG.info("Resuming %s after step %d", self.name, engine.state.iteration)
        if self.schedule.is_over:
            engine.terminate()

    def _held_out_loss(self) -> float:
        return float(self.validator.state.metrics.get("val_loss", math.nan)) if self.validator else math.nan

    def _count(self, engine: Any) -> None:
        self.losses.append(engine.state.output["loss"].detach())
        if self.schedule.is_over:
            engine.state.max_epochs = engine.state.epoch
            engine.terminate_epoch()

    def _save(self, engine: SupervisedTrainer) -> None:
        """The checkpoint comes last, so whatever it says was done has been saved."""
        loss, self.losses = float(torch.stack(self.losses).mean()), []
        step, seconds, held_out = engine.state.iteration, round(self.schedule.seconds), self._held_out_loss()
        self.rows.append([step, loss, held_out, seconds])
        states = {name: part.state_dict() for name, part in self._parts(engine).items()}
        halved = {key: (value.half() if value.dim() > 1 else value).cpu() for key, value in states["network"].items()}
        save_whole(self.weights, partial(torch.save, halved))
        save_whole(curve_path(self.folder, self.name), self._write_curve)
        everything = {**states, "epoch": engine.state.epoch, "rows": self.rows}
        save_whole(self.checkpoint, partial(torch.save, everything))
        tested = "" if math.isnan(held_out) else f", held out {held_out:.4f}"
        LOG.info("%s: step %d, loss %.4f%s, %d s", self.name, step, loss, tested, seconds)

    def _write_curve(self, file: BinaryIO) -> None:
        cells = (["" if math.isnan(value) else f"{value:.7g}" for value in row] for row in self.rows)
        file.writelines(f"{','.join(row)}\n".encode() for row in (COLUMNS, *cells))


def curve_path(folder: Path, name: str) -> Path:
    return folder / "curves" / f"{name}.csv"
