"""Asks the server through KServe's client, and prints what it understood of the answers."""

import asyncio
import json
import sys

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

url, given = sys.argv[1], json.load(sys.stdin)
models = given["models"]


async def main(client):
    async def infer(model, tensors, **options):
        request = InferRequest(models[model], tensors, **options)
        answer = await client.infer(url, request, model_name=models[model])
        return {"version": answer.parameters["model_version"]} | {
            o.name: o.data for o in answer.outputs
        }

    columns = [
        InferInput(name, [2], datatype, [row[name] for row in given["rows"]])
        for name, datatype in {"code": "BYTES", "mass": "FP64", "day": "BYTES"}.items()
    ]
    matrix = np.array(given["matrix"], np.float32)
    whole = InferInput("input", list(matrix.shape), "FP32")
    whole.set_data_from_numpy(matrix)
    options = {"binary_data_output": True, "probabilities": True}
    found = {
        "health": [await client.is_server_live(url), await client.is_server_ready(url)],
        "ready": [await client.is_model_ready(url, name) for name in (models["price"], "nobody")],
        "price": await infer("price", columns),
        "numbers": await infer("numbers", [whole], parameters=options),
    }
    try:
        await infer("price", columns[:2])
    except httpx.HTTPStatusError as error:
        found["absent column"] = str(error)
    print(json.dumps(found))


asyncio.run(main(InferenceRESTClient(RESTConfig(protocol="v2"))))
