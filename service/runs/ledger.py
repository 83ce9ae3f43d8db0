"""Handing runs out to workers so that each ends exactly once, whoever dies and whenever.

A claim is a lease, timed by the database's clock, and a fencing token. Every write for a claim
carries the token as its condition, so a worker that lost its run can change nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Float, delete, insert, literal_column, select, update
from sqlalchemy.orm import Session

from fitserve.service.database import Database, now
from fitserve.service.registry import versions
from fitserve.service.registry.tables import Version
from fitserve.service.revision import Revision
from fitserve.service.runs.reports import Success, Update
from fitserve.service.runs.schemas import Failure, RunProgress, RunRequest
from fitserve.service.runs.tables import HistoryPoint, Run, ended_as

MAX_ATTEMPTS = 3

_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
    "postgresql": "extract(epoch FROM clock_timestamp())",
}
_QUEUED_AGAIN = {"state": "queued", "lease_ends": None, "progress": None}
_FINISHED = RunProgress(stage="scoring", fraction=1, seconds_left=0)


@dataclass(frozen=True)
class Claim:
    run_id: str
    fencing_token: int
    request: RunRequest

    @property
    def is_held(self) -> ColumnElement[bool]:
        is_this_attempt = (Run.id == self.run_id) & (Run.fencing_token == self.fencing_token)
        return is_this_attempt & (Run.state == "running")


class Ledger:
    def __init__(self, database: Database, revision: Revision, lease_seconds: float) -> None:
        self._database = database
        self._revision = revision
        self._lease_seconds = lease_seconds

    def claim(self, processor: str, threads: int, own: Sequence[str] = ()) -> Claim | None:
        """Take the oldest run that is queued or whose lease has ended, if there is one.

        `own` are the runs that the caller is training. They are not abandoned even if their
        leases have ended, as all do while a laptop sleeps.
        """
        queued = select(Run.serial).filter_by(state="queued").order_by(Run.serial).limit(1)
        oldest = queued.with_for_update(skip_locked=True).scalar_subquery()
        with self._database.begin() as session:
            abandoned = (Run.state == "running") & (Run.lease_ends < _clock(session))
            _retry(session, abandoned & Run.id.not_in(own), "the service stopped without warning")
            run = _change(
                session,
                Run.serial == oldest,
                state="running",
                fencing_token=Run.fencing_token + 1,
                attempts=Run.attempts + 1,
                lease_ends=_clock(session) + self._lease_seconds,
                started_at=now(),
                processor=processor,
                threads=threads,
            )
            if run is None:
                return None
            session.execute(delete(HistoryPoint).filter_by(run_id=run.id))
        return Claim(run.id, run.fencing_token, RunRequest.model_validate(run.request))

    def heartbeat(self, claim: Claim, news: Update | None = None) -> bool:
        """Renew the lease and record progress. False means that the run is no longer ours."""
        values = {"progress": news.progress.model_dump()} if news else {}
        with self._database.begin() as session:
            lease_ends = _clock(session) + self._lease_seconds
            run = _change(session, claim.is_held, lease_ends=lease_ends, **values)
            if run and news and news.points:
                _extend_history(session, run, news)
        return run is not None

    def publish(self, claim: Claim, success: Success) -> None:
        """Check the token, store the weights, number the version and mark success, all at once."""
        with self._revision.change() as session:
            run = _change(session, claim.is_held, **ended_as("succeeded"))
            if run is None:
                return
            _record_success(run, success)
            version = Version(
                run_id=run.id,
                dataset_id=claim.request.dataset,
                card=success.card.model_dump(mode="json"),
                metrics=run.metrics,
                warnings=run.warnings,
            )
            versions.publish(session, run.model, version, success.weights)
            run.version = version.number

    def fail(self, claim: Claim, failure: Failure) -> None:
        with self._database.begin() as session:
            _change(session, claim.is_held, error=failure.model_dump(), **ended_as("failed"))

    def hand_back(self, claim: Claim) -> None:
        """Queue the run again through no fault of its own, so the attempt does not count."""
        with self._database.begin() as session:
            _change(session, claim.is_held, attempts=Run.attempts - 1, **_QUEUED_AGAIN)

    def retry(self, claim: Claim, cause: str) -> None:
        with self._database.begin() as session:
            _retry(session, claim.is_held, cause)


def _clock(session: Session) -> ColumnElement[float]:
    return literal_column(_CLOCKS[session.get_bind().dialect.name], Float)


def _change(session: Session, condition: ColumnElement[bool], **values: Any) -> Run | None:
    return session.scalar(update(Run).where(condition).values(values).returning(Run))


def _retry(session: Session, condition: ColumnElement[bool], cause: str) -> None:
    failure = Failure(
        code="interrupted",
        message=f"Training was cut short {MAX_ATTEMPTS} times, last because {cause}. The usual "
        "reason is too little memory: try a smaller network.",
    )
    interrupted = update(Run).where(condition)
    session.execute(interrupted.where(Run.attempts < MAX_ATTEMPTS).values(_QUEUED_AGAIN))
    hopeless = interrupted.where(Run.attempts >= MAX_ATTEMPTS)
    session.execute(hopeless.values(error=failure.model_dump(), **ended_as("failed")))


def _extend_history(session: Session, run: Run, news: Update) -> None:
    thinned_out = HistoryPoint.position % news.stride != 0
    session.execute(delete(HistoryPoint).where(HistoryPoint.run_id == run.id, thinned_out))
    points = [
        {"run_id": run.id, "position": position, "report": report.model_dump(exclude_none=True)}
        for position, report in news.points.items()
    ]
    session.execute(insert(HistoryPoint), points)


def _record_success(run: Run, success: Success) -> None:
    further = [warning.model_dump() for warning in success.warnings]
    run.warnings = run.warnings + [warning for warning in further if warning not in run.warnings]
    run.progress = _FINISHED.model_dump()
    run.metrics = success.metrics.model_dump(mode="json")
    run.fit = success.card.fit.model_dump(mode="json")
    run.rows_used = success.rows_used
    run.fit_seconds = success.fit_seconds
    run.held_out = [row.model_dump(mode="json") for row in success.held_out]
