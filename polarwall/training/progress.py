"""A training run's log and curves, and its place to resume from."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import torch
from ignite.engine import Engine, Events

from polarwall.training.bank import save_whole

LOG = logging.getLogger("polarwall.training")
COLUMNS = ("step", "loss", "held_out_loss", "seconds")


class Progress:
    """A MONAI handler. It resumes from its checkpoint, or else starts from `start`, and saves after every epoch."""

    def __init__(
        self,
        folder: str,
        name: str,
        parts: dict[str, Any],
        start: str | None = None,
        held_out_loss: Callable[[torch.nn.Module], float] | None = None,
    ) -> None:
        self.folder, self.name, self.parts, self.start = Path(folder), name, parts, start
        self.held_out_loss = held_out_loss or (lambda network: math.nan)
        self.checkpoint = self.folder / "checkpoints" / f"{name}.pt"
        self.losses: list[torch.Tensor] = []
        self.rows: list[list[float]] = []  # Under COLUMNS. The seconds run on across resumptions.

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._count)
        engine.add_event_handler(Events.EPOCH_COMPLETED | Events.TERMINATE, self._save)

    def _resume(self, engine: Engine) -> None:
        network = self.parts["network"]
        if self.checkpoint.exists():
            saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            for name, part in self.parts.items():
                part.load_state_dict(saved[name])
            self.rows = saved["rows"]
            engine.state.epoch, engine.state.iteration = saved["epoch"], int(self.rows[-1][0])
            LOG.info("Resuming %s after step %d", self.name, engine.state.iteration)
        else:
            if self.start:
                network.load_state_dict(torch.load(self.start, map_location="cpu", weights_only=True))
            self.rows = [[0, math.nan, self.held_out_loss(network), 0]]
        self.started = time.monotonic() - self.rows[-1][-1]

    def _count(self, engine: Any) -> None:
        self.losses.append(engine.state.output["loss"])

    def _save(self, engine: Engine) -> None:
        """The checkpoint comes last, so whatever it says was done has been saved."""
        if not self.losses:
            return
        loss, self.losses = float(torch.stack(self.losses).mean()), []
        step, seconds = engine.state.iteration, round(time.monotonic() - self.started)
        held_out = self.held_out_loss(self.parts["network"])
        self.rows.append([step, loss, held_out, seconds])
        states = {name: part.state_dict() for name, part in self.parts.items()}
        halved = {key: (value.half() if value.dim() > 1 else value).cpu() for key, value in states["network"].items()}
        save_whole(self.folder / "models" / f"{self.name}.pt", partial(torch.save, halved))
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
