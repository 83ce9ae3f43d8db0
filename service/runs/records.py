"""Reading, cancelling and deleting runs."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from fitserve.models.core.progress import Progress
from fitserve.service.errors import ConflictError, NotFoundError
from fitserve.service.runs.tables import ACTIVE, HistoryPoint, Run, ended_as, is_active


def find(session: Session, run_id: str) -> Run:
    run = session.scalar(select(Run).filter_by(id=run_id))
    if run is None:
        raise NotFoundError(
            "run_not_found", f"There is no run {run_id!r}. GET /v1/runs lists them."
        )
    return run


def history(session: Session, run: Run) -> list[Progress]:
    query = select(HistoryPoint.report).filter_by(run_id=run.id).order_by(HistoryPoint.position)
    return [Progress.model_validate(report) for report in session.scalars(query)]


def cancel(session: Session, run_id: str) -> Run:
    """Whoever trains the run finds at their next heartbeat that it is no longer theirs."""
    session.execute(update(Run).where(is_active(run_id)).values(ended_as("cancelled")))
    run = find(session, run_id)
    if run.state != "cancelled":
        raise ConflictError("run_ended", f"The run has already {run.state}.")
    return run


def delete(session: Session, run_id: str) -> None:
    run = find(session, run_id)
    if run.state in ACTIVE:
        raise ConflictError("run_active", f"The run is {run.state}. Cancel it first.")
    session.delete(run)
