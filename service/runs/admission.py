"""Whether the service has room for a run."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fitserve.models.core.errors import InvalidInputError
from fitserve.models.core.family import Cost
from fitserve.service.errors import BusyError
from fitserve.service.runs.tables import Run
from fitserve.service.settings import MIB, Limits

PROCESS_BYTES = 200 * MIB  # a training process with its libraries and a small table
_QUEUE_LOCK = 7303015


def checked_memory(cost: Cost, limits: Limits, has_cluster: bool) -> int:
    """The bytes that a run is expected to take."""
    needed = PROCESS_BYTES + cost.memory_bytes - (cost.kept_bytes if has_cluster else 0)
    if needed > limits.training_memory_bytes:
        raise InvalidInputError(
            "not_enough_memory",
            f"This run needs about {needed / MIB:,.0f} MB of memory, and training may use "
            f"{limits.training_memory_bytes / MIB:,.0f} MB. Use fewer units, subsets, members or "
            "folds, or give the service more memory (FITSERVE_TRAINING_MEMORY_BYTES).",
        )
    return needed


def take_turn(session: Session) -> None:
    """Line submissions up, so that each counts those before it. SQLite's writes are in line."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(_QUEUE_LOCK)))


def check_queue(session: Session, limits: Limits, coming: int = 0) -> None:
    queued = session.scalars(select(func.count()).where(Run.state == "queued")).one()
    if queued + coming > limits.max_queued_runs:
        raise BusyError(
            "queue_full",
            f"The queue is full at {limits.max_queued_runs:,} runs. Try later, cancel some, or "
            "raise FITSERVE_MAX_QUEUED_RUNS.",
        )
