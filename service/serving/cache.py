"""Loaded models, within a budget of bytes. Only the event loop touches the cache itself."""

import asyncio
from collections import OrderedDict

from fastapi.concurrency import run_in_threadpool

from fitserve.models.model import Model
from fitserve.service.registry.resolver import Resolver, VersionKey


class ModelCache:
    def __init__(self, resolver: Resolver, budget: int) -> None:
        self._resolver = resolver
        self._budget = budget
        self._loaded: OrderedDict[VersionKey, tuple[Model, int]] = OrderedDict()
        self._loading: dict[VersionKey, asyncio.Task[Model]] = {}

    async def get(self, reference: str) -> tuple[VersionKey, Model]:
        key = await self._resolver.resolve(reference)
        if key in self._loaded:
            self._loaded.move_to_end(key)
            return key, self._loaded[key][0]
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(key))
        # Shielded, because other requests may be waiting for the same load.
        return key, await asyncio.shield(self._loading[key])

    async def _load(self, key: VersionKey) -> Model:
        try:
            data = await run_in_threadpool(self._resolver.weights, key)
            model = await run_in_threadpool(Model.from_bytes, data)
        finally:
            del self._loading[key]
        self._loaded[key] = model, len(data)  # which counts the vocabularies too
        while len(self._loaded) > 1 and self._size > self._budget:
            self._loaded.popitem(last=False)
        return model

    @property
    def _size(self) -> int:
        return sum(size for _, size in self._loaded.values())
