"""/v1/models/{model}/export and /v1/models/{name}/import"""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from fitserve.service.bodies import LimitedRequest
from fitserve.service.datasets.uploads import FILE_BODIES, receive_file
from fitserve.service.dependencies import RevisionDep, StorageDep
from fitserve.service.names import Name
from fitserve.service.registry.references import ReferencePath
from fitserve.service.registry.resolver import ResolverDep
from fitserve.service.registry.schemas import VersionView
from fitserve.service.transfer import files

BINARY = "application/octet-stream"

router = APIRouter(prefix="/v1/models", tags=["Export and import"])


@router.get(
    "/{model}/export",
    response_class=Response,
    responses={
        200: {
            "description": "The file. The headers `Fitserve-Model` and `Fitserve-Version` name "
            "the version.",
            "content": {BINARY: {"schema": {"type": "string", "format": "binary"}}},
        }
    },
)
async def export_model(
    model: ReferencePath,
    resolver: ResolverDep,
    file_format: Annotated[
        files.Format,
        Query(
            alias="format",
            description="`safetensors` is for another fitserve and for `fitserve.load`; `onnx` "
            "is for any ONNX runtime.",
        ),
    ] = "safetensors",
) -> Response:
    """Download the whole model, encoding included."""
    key = await resolver.resolve(model)
    data = await run_in_threadpool(lambda: files.exported(resolver.weights(key), file_format))
    name = quote(key.name)
    file = f"{name}-{key.number}.{file_format}"
    headers = {
        "Content-Disposition": f"attachment; filename=\"{file}\"; filename*=UTF-8''{file}",
        "Fitserve-Model": name,
        "Fitserve-Version": str(key.number),
    }
    return Response(data, headers=headers, media_type=BINARY)


@router.post(
    "/{name}/import",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": FILE_BODIES}},
)
async def import_model(
    name: Annotated[
        Name,
        Path(
            description="The name to publish under.",
            openapi_examples={"copy": {"value": "flats-copy"}},
        ),
    ],
    request: Request,
    storage: StorageDep,
    revision: RevisionDep,
) -> VersionView:
    """Publish an exported safetensors file as the next version of a name. The file is checked for
    shape, size and finite values. Under an existing name it must have the same target and task."""
    with storage.scratch_folder() as folder:
        upload = await receive_file(LimitedRequest(request, "max_import_bytes"), folder)
        return await run_in_threadpool(files.imported, revision, name, upload.path)
