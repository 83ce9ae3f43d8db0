"""One network being trained."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fitserve.models.bpnn.costs import row_costs, smooth
from fitserve.models.bpnn.lanes import Lanes
from fitserve.models.bpnn.network import BpnnNetwork, Wiring
from fitserve.models.bpnn.optimizers import Adam, Optimizer, Sgd, flush, rate_share
from fitserve.models.bpnn.parameters import initial_tensors, views
from fitserve.models.bpnn.recipe import Recipe
from fitserve.models.core.arrays import Floats, aligned
from fitserve.models.core.bundle import Arrays
from fitserve.models.core.examples import Examples
from fitserve.models.core.executor import stop_if_abandoned
from fitserve.models.core.family import mean_outputs
from fitserve.models.encoding.matrix import write_targets

STAGED_CELLS = 2**17  # rows are shuffled and laid out as matrices this many cells at a time
STEPS_A_TIDY = 16  # weight decay and averaging would each cost a pass over the weights a step
AVERAGE_SPAN = 0.05  # the share of the training that the running average of the weights covers


class Learner:
    def __init__(
        self,
        wiring: Wiring,
        recipe: Recipe,
        sample: Examples,
        rng: np.random.Generator,
        threads: int,
        start: Mapping[str, Floats] | None = None,
    ) -> None:
        """`sample` is of its training rows. Without tensors to `start` from, they are drawn."""
        initial = dict(start) if start else initial_tensors(wiring, recipe, sample, rng)
        seeds = [own.bit_generator.seed_seq for own in rng.spawn(threads)]
        self._assemble(wiring, recipe, rng, seeds, float(sample.weights.mean()), initial)

    def __getstate__(self) -> tuple[Any, ...]:
        """Between passes. Its buffers are views of each other, which a plain copy would undo."""
        made_of = self._wiring, self._recipe, self._rng, self._seeds, self._mean_weight
        return made_of, self._fixed, self.state()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        (wiring, recipe, rng, seeds, mean_weight), fixed, (facts, arrays) = pickled
        tensors = views(arrays["weights"], wiring.shapes()) | fixed
        self._assemble(wiring, recipe, rng, seeds, mean_weight, tensors)
        self.resume(facts, arrays)

    def _assemble(
        self,
        wiring: Wiring,
        recipe: Recipe,
        rng: np.random.Generator,
        seeds: Sequence[Any],  # one for each lane
        mean_weight: float,
        initial: dict[str, Floats],
    ) -> None:
        self._wiring, self._recipe, self._rng = wiring, recipe, rng
        self._seeds, self._mean_weight = seeds, mean_weight
        self.weights = aligned((wiring.weight_count,), recipe.dtype)
        learned = views(self.weights, wiring.shapes())
        for name, tensor in learned.items():
            tensor[...] = initial.pop(name)
        self._fixed = {name: tensor.astype(recipe.dtype) for name, tensor in initial.items()}
        self._average = self.weights if recipe.textbook else self.weights.copy()
        self.lanes = Lanes(seeds, wiring, recipe, learned | self._fixed)
        kind = Adam if recipe.optimizer == "adamw" else Sgd
        self._optimizer: Optimizer = kind(self.weights, self.lanes.gradient, recipe.momentum)
        self._untidy_steps = 0
        self._shrink = 1.0  # the weight decay that is owed
        self._tidied_at = 0.0

    def network(self) -> BpnnNetwork:
        """A copy of the network as it would be published now."""
        return self.network_with(self._average)

    def network_with(self, weights: Floats) -> BpnnNetwork:
        tensors = views(weights.copy(), self._wiring.shapes())
        return BpnnNetwork(self._wiring, tensors | self._fixed)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """Between passes, all that changes as it learns. The arrays are its own, not copies."""
        generators = [self._rng, *self.lanes.generators]
        facts = {
            "steps": self._optimizer.steps,
            "tidied_at": self._tidied_at,
            "random": [generator.bit_generator.state for generator in generators],
        }
        moments = {f"moment{i}": moment for i, moment in enumerate(self._optimizer.moments)}
        return facts, {"weights": self.weights, "average": self._average} | moments

    def resume(self, facts: Mapping[str, Any], arrays: Arrays) -> None:
        self._optimizer.steps, self._tidied_at = facts["steps"], facts["tidied_at"]
        # Another machine may have another number of lanes.
        generators = [self._rng, *self.lanes.generators]
        for generator, state in zip(generators, facts["random"], strict=False):
            generator.bit_generator.state = state
        for name, own in self.state()[1].items():
            own[...] = arrays[name]

    def learn(self, rows: Examples, fold: int | None, clock: Callable[[float], float]) -> None:
        """One pass over the rows outside `fold`.

        `clock` turns the share of this pass that is done into the share of all training.
        """
        recipe, size = self._recipe, self._recipe.batch_size
        order = np.arange(len(rows)) if fold is None else np.flatnonzero(rows.folds != fold)
        if not recipe.textbook:
            self._rng.shuffle(order)
        staged = size * min(max(STAGED_CELLS // (size * self._wiring.height), 1), 1024)
        with np.errstate(all="ignore"):  # divergence shows in the loss
            for start in range(0, len(order), staged):
                stop_if_abandoned()
                chunk = rows[order[start : start + staged]]
                begin, end = (clock(n / len(order)) for n in (start, start + len(chunk)))
                if begin >= 1:
                    break
                self._steps(chunk, begin, end)
            self._tidy(clock(1))

    def _steps(self, rows: Examples, begin: float, end: float) -> None:
        recipe, size, step = self._recipe, self._recipe.batch_size, self._optimizer.step
        staged = self.stage(rows)
        weighted = bool((staged[-1] != 1).any())
        for start in range(0, len(rows), size):
            batch = staged[:, start : start + size]
            self.lanes.differentiate(batch, weighted)
            done = begin + (end - begin) * (start + batch.shape[1] / 2) / len(rows)
            rate = recipe.learning_rate * rate_share(recipe.schedule, done)
            step(rate, batch.shape[1])
            self._shrink *= 1 - rate * recipe.weight_decay
            self._untidy_steps += 1
            if self._untidy_steps == STEPS_A_TIDY:
                self._tidy(done)

    def _tidy(self, done: float) -> None:
        self._optimizer.tidy()
        if self._shrink < 1:
            self.weights *= self._shrink
            flush(self.weights)
        if self._average is not self.weights:
            # Early on the span is shorter, so that the initial weights are soon forgotten.
            span = min(AVERAGE_SPAN, done / 4) + 1e-12
            self._average -= self.weights
            self._average *= math.exp(-max(done - self._tidied_at, 0) / span)
            self._average += self.weights
        self._untidy_steps, self._shrink, self._tidied_at = 0, 1.0, done

    def stage(self, rows: Examples) -> Floats:
        """The rows as the columns of a `Pass.batch`."""
        plain = self._wiring.height - self._wiring.embedded
        outputs = self._wiring.structure.layout.outputs
        staged = np.empty((plain + outputs + 1, len(rows)), self._recipe.dtype)
        self._wiring.write(rows.inputs, staged[:plain])
        write_targets(rows, staged[plain:-1])
        smooth(staged[plain:-1], self._recipe.label_smoothing)
        staged[-1] = rows.weights / self._mean_weight
        return staged


def mean_cost(network: BpnnNetwork, recipe: Recipe, rows: Examples) -> float:
    with np.errstate(all="ignore"):
        outputs = np.ascontiguousarray(mean_outputs([network], rows.inputs).T)
        targets = np.empty_like(outputs)
        write_targets(rows, targets)
        smooth(targets, recipe.label_smoothing)
        costs = row_costs(recipe.cost, recipe.output_activation, outputs, targets)
        return float(costs @ rows.weights / rows.weights.sum())
