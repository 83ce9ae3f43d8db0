"""One of the networks that a fit trains side by side, and the clock that they share."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitserve.models.bpnn.learner import Learner, mean_cost
from fitserve.models.bpnn.network import BpnnNetwork, Wiring
from fitserve.models.bpnn.recipe import Recipe
from fitserve.models.core.examples import Examples
from fitserve.models.core.family import Job

WATCHED_ROWS = 5_000  # the most held-out rows that are scored at each report


@dataclass(frozen=True)
class Report:
    network: BpnnNetwork
    train_loss: float
    validation_loss: float | None


class Clock:
    """The share of the training that is done: by rows, or by time where the limit presses.

    So under a time limit the rate still falls to zero, which a sudden stop would not give.
    """

    def __init__(self, deadline: float, seconds_spent: float) -> None:
        self._started = time.time() - seconds_spent
        self._allowed = max(deadline - time.time(), 0.05)

    def seconds(self) -> float:
        return time.time() - self._started

    def by_time(self) -> float:
        return self.seconds() / self._allowed

    def done(self, begin: float, end: float, share: float) -> float:
        return max(begin + (end - begin) * share, self.by_time())


class Member:
    def __init__(
        self,
        wiring: Wiring,
        recipe: Recipe,
        job: Job,
        fold: int | None,
        index: int,
        threads: int,
        start: BpnnNetwork | None,
    ) -> None:
        rng = np.random.default_rng([job.seed, index])
        training = job.sample.training(fold).at_most(10_000, rng)
        self._recipe, self._fold = recipe, fold
        tensors = start.tensors if start else None
        self.learner = Learner(wiring, recipe, training, rng, threads, tensors)
        self._train_rows = training.at_most(min(max(len(training) // 32, 64), 512), rng)
        self._held_out = (
            None if fold is None else job.watched.held_out(fold).at_most(WATCHED_ROWS, rng)
        )

    @property
    def scored_rows(self) -> list[Examples]:
        return [self._train_rows, *filter(None, [self._held_out])]

    def advance(
        self, rows: Examples, clock: Clock, begin: float, end: float
    ) -> tuple[Learner, Report]:
        """On another machine it is a copy that learns, so the learner comes back too."""
        self.learner.learn(rows, self._fold, partial(clock.done, begin, end))
        return self.learner, self.report()

    def report(self) -> Report:
        network = self.learner.network()
        cost = partial(mean_cost, network, self._recipe)
        return Report(
            network, cost(self._train_rows), cost(self._held_out) if self._held_out else None
        )
