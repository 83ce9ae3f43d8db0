"""The epochs: every fold's and member's network goes through them side by side."""

import math
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from fitserve.models.bpnn.members import Clock, Member, Report
from fitserve.models.bpnn.network import BpnnNetwork, Wiring
from fitserve.models.bpnn.piles import piles
from fitserve.models.bpnn.recipe import Recipe
from fitserve.models.core.bundle import Arrays, filed, pack, unfiled, unpack
from fitserve.models.core.errors import Notice, TrainingError
from fitserve.models.core.family import Fit, FitSummary, Job
from fitserve.models.core.progress import Progress

DIVERGED = 10  # times the first loss; a passing spike may be a thousand times more
# In smaller steps (weights x rows) the interpreter dominates, and threads only queue for it.
WORK_WORTH_A_THREAD = 4_000_000
# A smaller epoch (weights x rows) is over before a member could have gone to a cluster and back.
WORK_WORTH_A_TRIP = 200_000_000
CHECKPOINT = "epochs"

_NO_GAIN = Notice(
    code="no_gain",
    message="Training further did not lower the loss on the held-out rows, so the earlier weights "
    "were kept. Train a new model on all the rows, or try another `learning_rate`.",
)


@dataclass
class _Standing:
    """How far the members have come, and their best so far."""

    kept: list[Report]
    best_loss: float
    best_epoch: float = 0.0
    turns: int = 0
    seconds: float = 0.0

    def checkpoint(self, members: Sequence[Member]) -> bytes:
        arrays: Arrays = {}
        learners = []
        for index, (member, report) in enumerate(zip(members, self.kept, strict=True)):
            own_facts, own_arrays = member.learner.state()
            learners.append(own_facts | {"losses": [report.train_loss, report.validation_loss]})
            arrays |= filed(index, own_arrays) | filed(f"kept{index}", report.network.tensors)
        standing = [self.best_loss, self.best_epoch, self.turns, self.seconds]
        return pack({"learners": learners, "standing": standing}, arrays)

    @classmethod
    def resume(cls, checkpoint: bytes, wiring: Wiring, members: Sequence[Member]) -> "_Standing":
        facts, arrays = unpack(checkpoint)
        kept = []
        for index, (member, own) in enumerate(zip(members, facts["learners"], strict=True)):
            member.learner.resume(own, unfiled(index, arrays))
            network = BpnnNetwork(wiring, unfiled(f"kept{index}", arrays))
            kept.append(Report(network, *own["losses"]))
        return cls(kept, *facts["standing"])


def fit(
    wiring: Wiring, recipe: Recipe, job: Job, starts: Sequence[BpnnNetwork]
) -> Generator[Progress, None, Fit]:
    """Members go on from the `starts` in turn, if there are any."""
    folds: Sequence[int | None] = range(job.fold_count) or [None]
    places = list(product(folds, range(recipe.ensemble)))
    useful = wiring.weight_count * recipe.batch_size // WORK_WORTH_A_THREAD
    threads = max(min(job.executor.threads // len(places), useful), 1)
    members = [
        Member(wiring, recipe, job, fold, i, threads, starts[i % len(starts)] if starts else None)
        for i, (fold, _) in enumerate(places)
    ]
    pays = _is_worth_a_trip(wiring, recipe, job) if job.executor.is_remote else useful
    spread = job.executor.map if len(members) > 1 and pays else map
    first = [member.report() for member in members]
    # The few rows that are watched may all happen to lie near the first guess.
    first_loss, guess_loss = max(_losses(first)[0], 0.1), _loss_on_new_rows(first, job)
    standing, warnings = _Standing(first, guess_loss if starts else math.inf), []
    if checkpoint := job.checkpoints.load(CHECKPOINT):
        standing = _Standing.resume(checkpoint, wiring, members)
    rng = np.random.default_rng(job.seed)
    with (
        nullcontext(job.rows) if recipe.textbook else piles(job, rng) as source,
        job.executor.sharing(*(rows for member in members for rows in member.scored_rows)),
    ):
        clock, turns = Clock(job.deadline, standing.seconds), recipe.epochs * source.part_count
        for turn in range(standing.turns, turns):
            rows, epoch = source.read(turn % source.part_count), (turn + 1) / source.part_count
            begin, end = turn / turns, (turn + 1) / turns
            advance = partial(Member.advance, rows=rows, clock=clock, begin=begin, end=end)
            reports = []
            for member, (learner, report) in zip(members, spread(advance, members), strict=True):
                member.learner = learner
                reports.append(report)
            train_loss, validation_loss = _losses(reports)
            _check(train_loss, 1_000 * DIVERGED * first_loss, epoch, recipe)
            loss = _loss_on_new_rows(reports, job)
            if not recipe.patience or loss <= standing.best_loss:
                standing = _Standing(reports, loss, epoch)
            yield Progress(
                stage="training",
                fraction=min(max(end, clock.by_time()), 1),
                epoch=epoch,
                train_loss=train_loss,
                validation_loss=validation_loss,
            )
            if clock.by_time() >= 1:
                warnings.append(_out_of_time(epoch, recipe))
                break
            if recipe.patience and epoch - standing.best_epoch >= recipe.patience:
                break
            if turn + 1 < turns and job.checkpoints.due():
                standing.turns, standing.seconds = turn + 1, clock.seconds()
                job.checkpoints.save(CHECKPOINT, standing.checkpoint(members))
        else:
            if loss <= _tolerable(standing.best_loss, guess_loss, len(members)):
                standing = _Standing(reports, loss, epoch)
    _check(_losses(standing.kept)[0], DIVERGED * first_loss, standing.best_epoch, recipe)
    if starts and not standing.best_epoch:
        warnings.append(_NO_GAIN)
    networks, each = [report.network for report in standing.kept], recipe.ensemble
    by_fold = [networks[fold * each : (fold + 1) * each] for fold in range(job.fold_count)]
    return Fit(networks, by_fold, FitSummary(best_epoch=standing.best_epoch), warnings)


def _is_worth_a_trip(wiring: Wiring, recipe: Recipe, job: Job) -> bool:
    a_step = max(wiring.weight_count * recipe.batch_size, WORK_WORTH_A_THREAD)
    return a_step * job.row_count / recipe.batch_size >= WORK_WORTH_A_TRIP


def _losses(reports: Sequence[Report]) -> tuple[float, float | None]:
    """Means over the members: choosing one epoch for all of them chooses less by chance."""
    train = sum(report.train_loss for report in reports) / len(reports)
    held_out = [r.validation_loss for r in reports if r.validation_loss is not None]
    if not math.isfinite(sum(held_out)):
        return math.nan, None
    return train, sum(held_out) / len(held_out) if held_out else None


def _loss_on_new_rows(reports: Sequence[Report], job: Job) -> float:
    """Held-out rows never repeat a training row, but some new rows will. 0 if it is unknown."""
    train, held_out = _losses(reports)
    repeats = min(job.repeated_share, 0.5)
    return 0.0 if held_out is None else (1 - repeats) * held_out + repeats * train


def _tolerable(best_loss: float, guess_loss: float, members: int) -> float:
    """The held-out loss up to which the schedule's last weights beat its best epoch's.

    The best epoch is partly luck, and a mean of networks cancels much of what each one overfits.
    """
    return best_loss + min((0.4 if members > 1 else 0.02) * best_loss, (guess_loss - best_loss) / 2)


def _check(loss: float, most: float, epoch: float, recipe: Recipe) -> None:
    if not loss <= most:  # also true of NaN
        scale = ', or set "scaling": "robust"' if recipe.scaling == "none" else ""
        raise TrainingError(
            "diverged",
            f"Training diverged: the loss was {loss:.3g} in epoch {math.ceil(epoch)}. Lower the "
            f"`learning_rate` from {recipe.learning_rate:g}{scale}.",
        )


def _out_of_time(epoch: float, recipe: Recipe) -> Notice:
    return Notice(
        code="time_limit_reached",
        message=f"The `time_limit` ended training in epoch {math.ceil(epoch):,} of "
        f"{recipe.epochs:,}. The best weights so far were kept.",
    )
