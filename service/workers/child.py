"""The process that trains one run. It only computes and reports: at low priority it could
stall while holding a database lock, so it never touches the database."""

import multiprocessing
import os
import signal
import tempfile
import threading
import traceback
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from multiprocessing.connection import Connection

from fitserve.models.core.errors import FitserveError
from fitserve.models.core.executor import LocalExecutor
from fitserve.models.core.progress import finish
from fitserve.models.core.table import Table
from fitserve.models.training.planning import plan
from fitserve.models.training.train import train
from fitserve.service.datasets import catalog
from fitserve.service.datasets.tables import Dataset
from fitserve.service.runs.reports import Success
from fitserve.service.runs.schemas import Failure, RunRequest
from fitserve.service.settings import Limits
from fitserve.service.storage import Storage
from fitserve.service.workers.reporter import Reporter

NICENESS = 10

INTERNAL_FAILURE = Failure(
    code="internal_error", message="Training failed unexpectedly. The service's log has the cause."
)
_OUT_OF_MEMORY = Failure(
    code="out_of_memory", message="Training ran out of memory. Try a smaller network."
)


@dataclass(frozen=True)
class Job:
    request: RunRequest
    table: Table
    test_dataset: Dataset | None
    storage: Storage  # its scratch folder is this attempt's own
    limits: Limits
    threads: int


def work_on(job: Job, parent: Connection) -> None:
    _defer_to_parent()
    tempfile.tempdir = str(job.storage.scratch)
    try:
        parent.send(carry_out(job, Reporter(parent.send, job.request.time_limit)))
    except FitserveError as error:
        parent.send(Failure(code=error.code, message=error.message))
    except MemoryError:
        parent.send(_OUT_OF_MEMORY)
    except Exception:
        traceback.print_exc()
        parent.send(INTERNAL_FAILURE)


def _defer_to_parent() -> None:
    os.nice(NICENESS)
    # Ctrl-C and systemd signal the whole group. The parent then hands the run back and kills us.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def carry_out(job: Job, reporter: Reporter) -> Success:
    with _test_table(job) as test:
        training = train(job.request, job.table, LocalExecutor(job.threads), test)
        try:
            trained = finish(training, reporter.add)
        finally:
            reporter.flush()  # also after a failure, which the learning curve may explain
    return Success(
        weights=trained.model.to_bytes(),
        card=trained.model.card,
        metrics=trained.metrics,
        warnings=trained.warnings,
        rows_used=trained.rows_used,
        fit_seconds=trained.fit_seconds,
        held_out=trained.held_out,
    )


def _test_table(job: Job) -> AbstractContextManager[Table | None]:
    if job.test_dataset is None:
        return nullcontext()
    planned = plan(job.request, job.table)
    columns = [*planned.inputs, *planned.targets]
    return catalog.table_as(job.storage, job.limits, job.test_dataset, columns)
