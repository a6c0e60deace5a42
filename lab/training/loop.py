"""The loop that trains every generator and neural classifier."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from lab.errors import LabError, is_out_of_memory
from lab.training.batches import DeviceData
from lab.training.budget import Budget
from lab.training.engine import Engine
from lab.training.graphs import StepGraphs
from lab.training.learner import Clock, Learner, Losses, capture, restore

TICK_SECONDS = 1.0
SAFE_POINT_SECONDS = 15.0
MAX_ROLLBACKS = 3


def graphs_for(engine: Engine) -> StepGraphs | None:
    return StepGraphs() if engine.uses_graphs else None


def take_step(
    learner: Learner,
    engine: Engine,
    data: DeviceData,
    clock: Clock,
    seed: int,
    graphs: StepGraphs | None = None,
) -> Losses:
    def step() -> Losses:
        with engine.guard():
            losses = learner.training_step(engine, data, clock)
        return {name: loss.detach().float() for name, loss in losses.items()}

    # Seeded by the step, so a resumed run draws what an unbroken one would.
    entropy = np.random.SeedSequence([seed, clock.step, clock.rollbacks, engine.rank])
    torch.manual_seed(int(entropy.generate_state(1)[0]))
    for optimizer in learner.optimizers.values():
        engine.scale_rate(optimizer, learner.rate_factor(clock) / 2**clock.rollbacks)
    variant = learner.before_step(data, clock)
    losses = graphs.run(variant, step) if graphs else step()
    learner.after_step(clock)
    clock.step += 1
    return losses


def seconds_a_step(learner: Learner, engine: Engine, data: DeviceData, steps: int) -> float:
    """The median of the later half of `steps`; the earlier half warms up."""
    clock = Clock(spent=0.5)  # Half way, a model of two phases is in its slower one.
    graphs, times = graphs_for(engine), []
    for _ in range(steps):
        began = time.perf_counter()
        losses = take_step(learner, engine, data, clock, 0, graphs)
        next(iter(losses.values())).item()  # waits for a GPU
        times.append(time.perf_counter() - began)
    return float(np.median(times[steps // 2 :]))


def run_loop(
    learner: Learner,
    engine: Engine,
    data: DeviceData,
    budget: Budget,
    clock: Clock,
    seed: int,
    tick_steps: int | None = None,
) -> Iterator[dict[str, float]]:
    """Train until the budget is spent, yielding mean losses each second or each `tick_steps`.

    The weights are finite at every yield. Time that the caller takes counts towards the budget.
    """
    started = time.perf_counter() - clock.seconds
    safe, safe_at = capture(learner, clock), clock.seconds
    ticked_at, graphs = clock.seconds, graphs_for(engine)
    recent: list[Losses] = []
    clock.spent = min(budget.spent(clock.step, clock.seconds), 1.0 if clock.step else 0.99)
    while clock.spent < 1:
        try:
            recent.append(take_step(learner, engine, data, clock, seed, graphs))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            _halve_batch(learner, engine)
            graphs = graphs_for(engine)
            continue
        clock.seconds = engine.broadcast(time.perf_counter() - started)
        clock.spent = budget.spent(clock.step, clock.seconds)
        due = (
            clock.step % tick_steps == 0
            if tick_steps
            else clock.seconds - ticked_at >= TICK_SECONDS
        )
        if not due and clock.spent < 1:
            continue
        engine.average([buffer for buffer in learner.buffers() if buffer.is_floating_point()])
        if _is_finite(learner):
            if clock.seconds - safe_at >= SAFE_POINT_SECONDS:
                safe, safe_at = capture(learner, clock), clock.seconds
            yield _means(recent)
        elif (rollbacks := clock.rollbacks + 1) <= MAX_ROLLBACKS:
            seconds = clock.seconds
            restore(learner, clock, safe)
            clock.rollbacks, clock.seconds = rollbacks, seconds
            graphs = graphs_for(engine)
        else:
            raise LabError(
                f"Training diverged {rollbacks} times, though it went back to its last good state "
                "and halved the learning rate each time. Try other settings."
            )
        recent, ticked_at = [], clock.seconds


def _halve_batch(learner: Learner, engine: Engine) -> None:
    if learner.batch_size <= 2 or engine.ranks > 1:  # One rank alone cannot repeat a step.
        raise LabError("The device ran out of memory. Choose a smaller size, width or batch.")
    learner.batch_size = max(2, learner.batch_size // 2)


def _is_finite(learner: Learner) -> bool:
    sums = [t.detach().sum().float() for t in (*learner.parameters(), *learner.buffers())]
    return bool(torch.stack(sums).isfinite().all())


def _means(recent: list[Losses]) -> dict[str, float]:
    return {
        name: torch.stack([losses[name] for losses in recent if name in losses]).nanmean().item()
        for name in recent[-1]
    }
