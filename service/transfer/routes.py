"""/v1/models/{model}/export and /v1/models/{name}/import"""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from fitserve.service.registry.references import ReferencePath
from fitserve.service.registry.resolver import ResolverDep

router = APIRouter(prefix="/v1/models", tags=["Export and import"])


@router.get("/{model}/export")
async def export_model(model: ReferencePath, resolver: ResolverDep) -> Response:
    """Download the whole model, encoding included."""
    data = await run_in_threadpool(resolver.weights, await resolver.resolve(model))
    return Response(data, media_type="application/octet-stream")
