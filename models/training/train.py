"""One run from start to end: split, encode, fit, calibrate, score."""

import math
import time
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from fitserve.models.core.blas import blas_threads
from fitserve.models.core.checkpoints import Checkpoints
from fitserve.models.core.errors import Notice
from fitserve.models.core.examples import Examples, InMemory
from fitserve.models.core.executor import Executor
from fitserve.models.core.family import Fit, Job, mean_outputs
from fitserve.models.core.progress import Progress
from fitserve.models.core.schema import Column, Label
from fitserve.models.core.table import Batch, Categories, Table
from fitserve.models.encoding.calibration import Calibration
from fitserve.models.evaluation.metrics import Metrics
from fitserve.models.families import FAMILIES
from fitserve.models.model import Ensemble, Model, ModelCard
from fitserve.models.training.matching import check_labels
from fitserve.models.training.options import TrainingOptions
from fitserve.models.training.pitfalls import pitfalls
from fitserve.models.training.planning import Plan, fold_count, plan
from fitserve.models.training.prepared import Prepared, draw_sample
from fitserve.models.training.scoring import HeldOutRow, Scorer, baseline_warnings

CALIBRATION_CELLS = 200_000
LAST_SECOND = 253_402_300_799  # of the year 9999


@dataclass(frozen=True)
class Trained:
    model: Model
    metrics: Metrics
    warnings: list[Notice]  # besides the plan's
    rows_used: int  # rows with a target, held out or not
    fit_seconds: float  # reading, encoding and fitting, without the scoring
    held_out: list[HeldOutRow]


def train(
    options: TrainingOptions,
    table: Table,
    executor: Executor,
    test: Table | None = None,
    checkpoints: Checkpoints | None = None,
) -> Generator[Progress, None, Trained]:
    # The cores go to the executor's workers: BLAS's own threads spin when the machine is busy.
    with blas_threads(1):
        started = time.time()
        yield Progress(stage="preparing", fraction=0)
        planned = plan(options, table)
        options = planned.options
        test_warnings = check_labels(planned.goal, table, test)
        sample = draw_sample(planned, table)
        prepared = Prepared.fit(planned, table, sample)
        examples = prepared.examples(sample)
        job = Job(
            layout=prepared.layout,
            rows=InMemory(examples) if len(sample) == planned.goal.row_count else prepared,
            row_count=planned.goal.row_count,
            sample=examples,
            fold_count=fold_count(options.validation),
            repeated_share=prepared.split.repeated_share,
            seed=options.seed,
            deadline=started + (options.time_limit or math.inf),
            executor=executor,
        )
        fit = yield from FAMILIES[options.spec.type].fit(options.spec, job)
        fit_seconds = time.time() - started

        yield Progress(stage="scoring", fraction=1)
        head = prepared.target_scale or _calibrate(fit, job)
        model = Model(
            _card(planned, fit, sample),
            prepared.encoder,
            [Ensemble(options.spec.type, fit.networks, head)],
        )
        scorer = Scorer(prepared, model, fit, sample)
        metrics = scorer.metrics(test)
        warnings = [
            *pitfalls(prepared, sample),
            *fit.warnings,
            *baseline_warnings(planned, metrics),
            *test_warnings,
        ]
        return Trained(model, metrics, warnings, job.row_count, fit_seconds, scorer.shown_rows())


def _calibrate(fit: Fit, job: Job) -> Calibration:
    """On held-out rows; on training rows only where none are held out."""
    sample = job.sample
    judged = [(networks, sample.held_out(fold)) for fold, networks in enumerate(fit.by_fold)]
    held_out = any(len(rows) for _, rows in judged)
    if not held_out:
        judged = [(fit.networks, sample)]
    rng = np.random.default_rng(job.seed)
    most = CALIBRATION_CELLS // (job.layout.outputs * len(judged))
    judged = [(networks, rows.at_most(most, rng)) for networks, rows in judged]
    scores = np.concatenate([mean_outputs(networks, rows.inputs) for networks, rows in judged])
    rows = Examples.join([rows for _, rows in judged])
    return Calibration.fit(scores, rows.targets.astype(np.intp), rows.weights, held_out)


def _card(planned: Plan, fit: Fit, sample: Batch) -> ModelCard:
    options, goal = planned.options, planned.goal
    return ModelCard(
        inputs=tuple(planned.inputs),
        targets=tuple(goal.names),
        task="regression" if goal.classes is None else "classification",
        classes=goal.classes,
        positive_class=options.positive_class,
        threshold=options.threshold,
        spec=options.spec,
        fit=fit.summary,
        example={column.name: _typical(column, sample) for column in planned.inputs},
    )


def _typical(column: Column, sample: Batch) -> Label | None:
    values = sample.columns[column.name]
    if isinstance(values, Categories):
        counts = values.counts()
        text = max(counts, key=lambda text: (text is not None, counts[text]))
        return text == "true" if column.boolean and text else text
    present = values[~np.isnan(values)]
    if not len(present):
        return None
    median = float(np.partition(present, len(present) // 2)[len(present) // 2])
    if column.type == "datetime":
        return f"{np.datetime64(min(math.floor(median), LAST_SECOND), 's')}Z"
    return int(median) if column.whole and abs(median) < 2**53 else median
