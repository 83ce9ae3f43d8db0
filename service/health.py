"""Probes for load balancers and container engines."""

from typing import Literal

from fastapi import APIRouter

from fitserve.models.core.frozen import Frozen
from fitserve.service.dependencies import RevisionDep

router = APIRouter(tags=["Health"])


class Health(Frozen):
    """The answer to a probe that passed."""

    status: Literal["ok"] = "ok"
    """Always `ok`: a probe that fails gets an error."""


@router.get("/healthz")
async def check_alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
def check_ready(revision: RevisionDep) -> Health:
    """The database answers too. Otherwise this is a 503."""
    revision.poll()
    return Health()
