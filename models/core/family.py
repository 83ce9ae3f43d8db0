"""What the rest of the program needs from a family of networks."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

import numpy as np

from fitserve.models.core.arrays import Floats, Integers
from fitserve.models.core.checkpoints import Checkpoints
from fitserve.models.core.errors import Notice
from fitserve.models.core.examples import Examples, ExampleSource, Inputs, Layout
from fitserve.models.core.executor import Executor
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.progress import Progress

Scaling = Literal["robust", "standard", "minmax", "none"]
Precision = Literal["float32", "float64"]
SpecT = TypeVar("SpecT")

ROWS_IN_CACHE = 512  # rows whose activations stay in the processor's cache


@dataclass(frozen=True)
class Preparation:
    """How a family wants its rows."""

    scaling: Scaling
    target_scaling: Literal["standard", "minmax", "none"]
    most_levels: int  # rarer values of a category count as unknown
    dtype: Precision
    folds_below: int | None  # by default, fewer rows than this get folds; None holds nothing out


@dataclass(frozen=True)
class Cost:
    weight_bytes: int
    memory_bytes: int
    kept_bytes: int = 0  # of the memory, what a cluster's workers would hold instead


class Network(Protocol):
    @property
    def structure(self) -> Frozen:
        """With the tensors, all that `Family.restore` needs."""

    @property
    def tensors(self) -> Mapping[str, Floats]: ...

    def forward(self, inputs: Inputs) -> Floats:
        """(rows, outputs): class scores or scaled numbers. Safe to call from several threads."""


def mean_outputs(networks: Sequence[Network], inputs: Inputs) -> Floats:
    """(rows, outputs) in float64, for any number of rows."""
    if len(inputs) > ROWS_IN_CACHE:
        starts = range(0, len(inputs), ROWS_IN_CACHE)
        return np.concatenate(
            [mean_outputs(networks, inputs[s : s + ROWS_IN_CACHE]) for s in starts]
        )
    total = networks[0].forward(inputs).astype(np.float64, order="C")
    for network in networks[1:]:
        total += network.forward(inputs)
    return total / len(networks) if len(networks) > 1 else total


@dataclass(frozen=True)
class Earlier:
    """A fit to go on from. The job's layout may have more category levels and classes."""

    networks: Sequence[Network]
    statistics: bytes | None
    output_places: Integers  # where each of its outputs stands among the job's


@dataclass(frozen=True)
class Job:
    layout: Layout
    rows: ExampleSource
    row_count: int
    sample: Examples  # a bounded random share of the rows, in table order; all of a small table
    watched: Examples  # the sample's held-out rows that may choose things, such as the epoch
    fold_count: int  # 0: nothing is held out; 1: a fraction is, for good; more: each row in turn
    repeated_share: float  # of rows with a copy: new rows will repeat training rows as often
    seed: int
    deadline: float  # by time.time(), which other machines share; infinite without a limit
    executor: Executor
    checkpoints: Checkpoints
    earlier: Earlier | None
    for_publishing: bool  # otherwise only `Fit.by_fold` is wanted


class FitSummary(Frozen):
    """What the fit chose and reached."""

    best_epoch: float | None = None
    """BPNN: the epoch whose weights were kept."""
    ridge: float | None = None
    """FNNRW: the ridge penalty that was used."""
    dtype: Precision | None = None
    """FNNRW: the precision that was used; float64 where the ridge was too small for float32."""
    rounds: int | None = None
    """FNNRW's iterative solver: how many rounds it took."""
    residual: float | None = None
    """FNNRW's iterative solver: the norm of the last gradient, relative to that at zero weights."""
    converged: bool | None = None
    """FNNRW: whether the solver reached the solution."""


@dataclass(frozen=True)
class Fit:
    networks: Sequence[Network]  # their mean is published
    by_fold: Sequence[Sequence[Network]]  # for each fold, networks that never saw its rows
    summary: FitSummary
    warnings: list[Notice] = field(default_factory=list)
    statistics: bytes | None = None  # sums up all the job's rows, held out or not, for `Earlier`


@dataclass(frozen=True)
class Before(Generic[SpecT]):
    """How an earlier fit was made."""

    spec: SpecT
    summary: FitSummary
    networks_a_fold: int  # its networks, shared out among the new fit's folds


class Family(Protocol[SpecT]):
    def complete(self, spec: SpecT, layout: Layout, rows: int) -> SpecT:
        """The spec with every default filled in; raises where it cannot work on this table."""

    def continued(self, spec: SpecT, before: Before[SpecT], layout: Layout, rows: int) -> SpecT:
        """Like `complete`, to go on from an earlier fit; raises where `spec` has another shape."""

    def settled(self, spec: SpecT, summary: FitSummary) -> SpecT:
        """The spec that repeats a fit's choices without any held-out rows."""

    def search_space(self, spec: SpecT) -> dict[str, Any]:
        """What is worth searching around a complete spec, as a request would write it."""

    def preparation(self, spec: SpecT) -> Preparation: ...

    def cost(self, spec: SpecT, layout: Layout, rows: int, fold_count: int) -> Cost: ...

    def fit(self, spec: SpecT, job: Job) -> Generator[Progress, None, Fit]: ...

    def restore(self, structure: Mapping[str, Any], tensors: Mapping[str, Floats]) -> Network: ...
