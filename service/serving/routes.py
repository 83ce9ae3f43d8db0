"""/v1/models/{model}/predict"""

from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import State

from fitserve.models.model import Model
from fitserve.service.bodies import LimitedRequest
from fitserve.service.datasets import catalog
from fitserve.service.datasets.uploads import is_multipart, receive_file
from fitserve.service.registry.references import ReferencePath
from fitserve.service.registry.resolver import VersionKey
from fitserve.service.serving import answers, description
from fitserve.service.serving.requests import read_json_request, read_options
from fitserve.service.serving.schemas import PredictOptions, PredictRequest
from fitserve.service.serving.scoring import Scores, score_dataset, score_file, score_rows

# Work below both of these takes about a millisecond, and a trip to a thread would add to it.
INLINE_BODY_BYTES = 2**16
INLINE_ROWS_TIMES_WEIGHT_BYTES = 2**26

router = APIRouter(prefix="/v1/models", tags=["Predictions"])


@router.post("/{model}/predict", openapi_extra=description.REQUEST, responses=description.RESPONSES)
async def predict(model: ReferencePath, request: Request) -> Response:
    """Predict for rows, for a stored dataset, or for any file that an upload takes. Columns match
    by name, `null` is a missing value, and strings are read as they were in training. The
    options from `encoding` on apply to files."""
    request, state = LimitedRequest(request, "max_predict_bytes"), request.app.state
    key, loaded = await state.models.get(model)
    media_type = answers.preferred_type(request.headers.get("accept", ""))
    call = _Call(state, key, loaded, read_options(request, loaded), media_type)
    if is_multipart(request):
        with state.storage.scratch_folder() as folder:
            upload = await receive_file(request, folder)
            return await run_in_threadpool(call.for_file, upload.path)
    body = await request.body()
    if len(body) <= INLINE_BODY_BYTES:
        asked = read_json_request(body, loaded, call.options)
        if (
            asked
            and asked.rows
            and len(asked.rows) * loaded.nbytes <= INLINE_ROWS_TIMES_WEIGHT_BYTES
        ):
            return call.for_json(asked)
    return await run_in_threadpool(call.for_body, body)


@dataclass(slots=True)
class _Call:
    state: State
    key: VersionKey
    model: Model
    options: PredictOptions
    media_type: str

    def for_body(self, body: bytes) -> Response:
        if asked := read_json_request(body, self.model, self.options):
            return self.for_json(asked)
        with self.state.storage.scratch_folder() as folder:
            (folder / "upload").write_bytes(body)
            return self.for_file(folder / "upload")

    def for_json(self, asked: PredictRequest) -> Response:
        if asked.dataset is None:
            return self._answer(
                score_rows(self.model, asked.rows or [], asked.columns, self.options)
            )
        with self.state.database() as session:
            dataset = catalog.find(session, asked.dataset)
        storage, limits = self.state.storage, self.state.limits
        return self._answer(score_dataset(self.model, dataset, self.options, storage, limits))

    def for_file(self, path: Path) -> Response:
        storage, limits = self.state.storage, self.state.limits
        return self._answer(score_file(self.model, path, self.options, storage, limits))

    def _answer(self, scores: Scores) -> Response:
        return answers.answer(
            self.key, self.model, scores, self.media_type, probabilities=self.options.probabilities
        )
