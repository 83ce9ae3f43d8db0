"""Wires the features into one application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from fitserve.service import health, openapi
from fitserve.service.access.guard import DOCS_ASSETS, Guard
from fitserve.service.access.keys import accepted_digests
from fitserve.service.database import connect, sessions_of
from fitserve.service.datasets import routes as datasets
from fitserve.service.problems import answer_errors_as_problems
from fitserve.service.registry import routes as registry
from fitserve.service.registry.resolver import Resolver
from fitserve.service.revision import Revision
from fitserve.service.runs import routes as runs
from fitserve.service.runs.ledger import Ledger
from fitserve.service.runs.signals import Signals
from fitserve.service.serving import routes as serving
from fitserve.service.serving.cache import ModelCache
from fitserve.service.settings import Settings
from fitserve.service.storage import Storage
from fitserve.service.upgrade import upgrade
from fitserve.service.workers.dispatcher import Dispatcher


def create_app(settings: Settings) -> FastAPI:
    """Open and migrate the stores. Training goes on for as long as the application is served."""
    app = _routed_app()
    state = app.state
    state.engine = connect(settings)
    upgrade(state.engine)
    state.settings = settings
    state.limits = settings.limits
    state.database = sessions_of(state.engine)
    state.storage = Storage.open(settings)
    state.storage.sweep_scratch()
    state.revision = Revision(state.database)
    state.resolver = Resolver(state.database, state.revision)
    state.models = ModelCache(state.resolver, settings.limits.model_cache_bytes)
    state.key_digests = accepted_digests(settings, state.revision)
    return app


def _routed_app() -> FastAPI:
    app = FastAPIOffline(
        title="fitserve",
        version=version("fitserve"),
        description=openapi.DESCRIPTION,
        lifespan=_background_work,
        responses=openapi.ERROR_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for feature in (datasets, runs, serving, registry, health):
        app.include_router(feature.router)
    app.add_route("/", lambda _: RedirectResponse("/docs"), include_in_schema=False)
    app.add_middleware(Guard)
    answer_errors_as_problems(app)
    openapi.complete_document(app)
    return app


@asynccontextmanager
async def _background_work(app: FastAPI) -> AsyncIterator[None]:
    state = app.state
    state.signals = Signals()
    ledger = Ledger(state.database, state.revision, state.settings.lease_seconds)
    dispatcher = Dispatcher(state.settings, state.database, state.storage, ledger, state.signals)
    with state.revision.following(), dispatcher.running():
        yield
    state.engine.dispose()
