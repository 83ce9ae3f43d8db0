"""One JSON object a line on standard error, with the ids of the request and the run at hand."""

import json
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_run_id: ContextVar[str | None] = ContextVar("run_id", default=None)

log = logging.getLogger(__name__)


@contextmanager
def about_run(run_id: str) -> Iterator[None]:
    """Put the run's id on what this thread logs while the block lasts."""
    token = _run_id.set(run_id)
    try:
        yield
    finally:
        _run_id.reset(token)


def log_as_json() -> None:
    """Take over this process's logs, warnings and uncaught errors."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a log that cannot be written must not print its arguments
    logging.getLogger("fitserve").setLevel(logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bodies
    sys.excepthook = lambda _, error, __: _log_uncaught(error)
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    log.critical("Uncaught error", exc_info=error)


class JsonFormatter(logging.Formatter):
    """Further fields are given as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().strip()
        if record.name == "asyncio":
            message = message.partition("\n")[0]  # the rest shows a task's arguments and error
        error = record.exc_info[1] if record.exc_info else None
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": message,
            "request_id": request_id.get(),
            "run_id": getattr(record, "run_id", _run_id.get()),
            "errors": [_describe(link) for link in _chain(error, set())] or None,
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def _chain(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (*members, error.__cause__ or error.__context__):
        yield from _chain(cause, seen)


def _describe(error: BaseException) -> dict[str, Any]:
    """The kind of an error and where it arose. Its message is left out, since libraries quote
    the values that they fail on; the system's own words for an error number quote nothing."""
    frames = traceback.extract_tb(error.__traceback__)
    described: dict[str, Any] = {
        "type": f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins."),
        "stack": [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames],
    }
    if isinstance(error, OSError) and error.errno:
        described["reason"] = error.strerror
    return described
