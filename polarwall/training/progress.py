"""A training run's log, and its place to resume from."""

import logging
import time
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events

LOG = logging.getLogger("polarwall.training")


class Progress:
    """A MONAI handler. It resumes from `checkpoint`, or else starts from `start`, and saves after every epoch."""

    def __init__(self, checkpoint: str, weights: str, parts: dict[str, Any], start: str | None = None) -> None:
        self.start = start
        self.checkpoint, self.weights, self.parts = Path(checkpoint), Path(weights), parts
        self.losses: list[torch.Tensor] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._count)
        engine.add_event_handler(Events.EPOCH_COMPLETED | Events.TERMINATE, self._save)

    def _resume(self, engine: Engine) -> None:
        self.started = time.monotonic()
        if self.checkpoint.exists():
            saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            for name, part in self.parts.items():
                part.load_state_dict(saved[name])
            engine.state.epoch, engine.state.iteration = saved["epoch"], saved["step"]
            LOG.info("Resuming %s after step %d", self.weights.stem, saved["step"])
        elif self.start:
            self.parts["network"].load_state_dict(torch.load(self.start, map_location="cpu", weights_only=True))

    def _count(self, engine: Any) -> None:
        self.losses.append(engine.state.output["loss"])

    def _save(self, engine: Engine) -> None:
        if not self.losses:
            return
        loss, self.losses = float(torch.stack(self.losses).mean()), []
        step, seconds = engine.state.iteration, time.monotonic() - self.started
        LOG.info("%s: step %d, loss %.4f, %.0f s", self.weights.stem, step, loss, seconds)
        states = {name: part.state_dict() for name, part in self.parts.items()}
        _save_whole({**states, "epoch": engine.state.epoch, "step": step}, self.checkpoint)
        halved = {key: (value.half() if value.dim() > 1 else value).cpu() for key, value in states["network"].items()}
        _save_whole(halved, self.weights)


def _save_whole(content: dict[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    torch.save(content, unfinished)
    unfinished.replace(path)
