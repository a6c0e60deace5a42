"""Train a run's generator: stream its progress, and save what sampling and resuming need."""

import json
import time

import numpy as np
import torch

from lab import progress
from lab.data.encode import encode
from lab.data.montage import montage
from lab.data.photos import PhotoSet
from lab.errors import StoppedError
from lab.generators import GENERATORS
from lab.generators.base import Generator
from lab.generators.papers.family import evaluating
from lab.generators.runs import Run
from lab.generators.sampling.sampler import Sampler
from lab.generators.sampling.screen import blank_thresholds
from lab.generators.settings import GeneratorSettings
from lab.storage import sweep_partials, write_bytes
from lab.tensors import damaged, read_tensors, write_tensors
from lab.training.batches import DeviceData, balancing_weights
from lab.training.engine import Engine
from lab.training.learner import Clock, capture, restore
from lab.training.loop import run_loop

CHECKPOINT_SECONDS = 15.0
GRID_COLUMNS, GRID_CLASSES = 4, 12
SNAPSHOTS = (0.6, 0.7, 0.8, 0.9)  # shares of the budget; the final weights make a fifth
MAX_PIXEL_BYTES = 2**30


def within_memory(photos: PhotoSet, size: int) -> PhotoSet:
    """Cut the largest classes down until the pixels fit."""
    room, cap = MAX_PIXEL_BYTES // (3 * size * size), photos.counts.max()
    while np.minimum(photos.counts, cap).sum() > room:
        cap = int(cap * 0.9)
    return photos.at_most(cap)


def prepare(
    settings: GeneratorSettings, photos: PhotoSet, engine: Engine, seed: int
) -> tuple[Generator, DeviceData]:
    data = DeviceData(
        photos.pixels(settings.size), photos.labels, balancing_weights(photos.labels), engine
    )
    torch.manual_seed(seed)
    model = GENERATORS[settings.model](settings, len(photos.classes))
    model.start_training(engine, data)
    return model, data


def train_run(run: Run, photos: PhotoSet, engine: Engine, started: float) -> None:
    """Go on from the checkpoint, if there is one. The time since `started` counts as spent."""
    record, clock = run.record, Clock()
    model, data = prepare(record.settings, photos, engine, record.seed)
    if run.checkpoint.exists():
        try:
            restore(model, clock, read_tensors(run.checkpoint))
        except (RuntimeError, KeyError, IndexError) as error:
            raise damaged(run.checkpoint) from error
    clock.seconds = engine.broadcast(clock.seconds + time.perf_counter() - started)
    ticks = run_loop(model, engine, data, record.budget, clock, record.seed)
    if engine.rank > 0:
        for _ in ticks:
            pass
        return
    record.blank_below, record.finished = blank_thresholds(data), False
    recorder = Recorder(run, model, data, clock)
    try:
        for losses in ticks:
            recorder.tick(losses)
    except StoppedError:
        recorder.save()
        raise
    record.finished = True
    recorder.save()


class Recorder:
    """Writes a run's files as it trains."""

    def __init__(self, run: Run, model: Generator, data: DeviceData, clock: Clock) -> None:
        self.run, self.model, self.data, self.clock = run, model, data, clock
        self.saved_at, self.next_grid_at = clock.seconds, 0.0
        self.last = Clock(**vars(clock))
        sweep_partials(run.folder)
        self._forget_after(clock.step)

    def _forget_after(self, step: int) -> None:
        kept = "".join(f"{json.dumps(row)}\n" for row in self.run.history() if row["step"] <= step)
        write_bytes(self.run.folder / "stats.jsonl", kept.encode())
        for file in self.run.grids() + self.run.snapshots():
            if int(file.stem) > step:
                file.unlink()

    def tick(self, losses: dict[str, float]) -> None:
        clock, last = self.clock, self.last
        if clock.rollbacks > last.rollbacks:
            self._forget_after(clock.step - 1)
        speed = (
            max(0, clock.step - last.step)
            * self.model.batch_size
            / max(clock.seconds - last.seconds, 1e-6)
        )
        row = {"step": clock.step, "seconds": clock.seconds, "spent": clock.spent, "speed": speed}
        with (self.run.folder / "stats.jsonl").open("a") as stats:
            stats.write(f"{json.dumps(row | losses)}\n")
        if clock.seconds >= self.next_grid_at or clock.spent == 1:
            self._write_grid()
        if any(last.spent < share <= clock.spent < 1 for share in SNAPSHOTS):
            self.model.refresh(self.data, self.clock)
            write_tensors(
                self.run.folder / f"snapshots/{clock.step:08d}.safetensors",
                self.model.saved_weights(),
            )
        if clock.spent < 1 and (
            clock.seconds - self.saved_at >= CHECKPOINT_SECONDS or not self.run.weights.exists()
        ):
            self.save()
        self.last = Clock(**vars(clock))
        progress.report(clock.spent, f"Training, step {clock.step}, {speed:.0f} images a second")

    def _write_grid(self) -> None:
        began = time.perf_counter()
        self.model.refresh(self.data, self.clock)
        with evaluating(self.model):
            sampler = Sampler(self.model)
            rows = [
                sampler.sample(n, GRID_COLUMNS, 0)
                for n in range(min(self.model.classes, GRID_CLASSES))
            ]
        write_bytes(
            self.run.folder / f"grids/{self.clock.step:08d}.jpg",
            encode(montage(rows), lossless=False, quality=85),
        )
        # Often at first, while the pictures change fast, and never over 5% of the time.
        pause = max(2, self.clock.seconds / 12, 20 * (time.perf_counter() - began))
        self.next_grid_at = self.clock.seconds + pause

    def save(self) -> None:
        self.model.refresh(self.data, self.clock)
        write_tensors(self.run.checkpoint, capture(self.model, self.clock))
        write_tensors(self.run.weights, self.model.saved_weights())
        self.run.record.steps, self.run.record.seconds = self.clock.step, self.clock.seconds
        self.run.record.write(self.run.folder / "run.json")
        self.saved_at = self.clock.seconds
