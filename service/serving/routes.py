"""The routes of every protocol."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from fitserve.models.core.blas import blas_threads
from fitserve.service.serving import mlflow, native
from fitserve.service.serving.v2 import routes as v2


@asynccontextmanager
async def _one_blas_thread(_: FastAPI) -> AsyncIterator[None]:
    """A product shared among threads waits for the slowest, which a busy machine holds up."""
    with blas_threads(1):
        yield


# One flat list, since each level of included routers is matched at a cost.
router = APIRouter(
    routes=[*native.router.routes, *v2.router.routes, *mlflow.router.routes],
    lifespan=_one_blas_thread,
)
