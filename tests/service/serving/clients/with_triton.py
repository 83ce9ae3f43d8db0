"""Asks the server through tritonclient, and prints what it understood of the answers."""

import json
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

client, given = (
    triton.InferenceServerClient(sys.argv[1].removeprefix("http://")),
    json.load(sys.stdin),
)
models, matrix = given["models"], np.array(given["matrix"])


def tensor(name, values, **options):
    described = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return described.set_data_from_numpy(values, **options)


def columns(**options):
    kinds = {"code": object, "mass": np.float32, "day": object}
    return [
        tensor(name, np.array([row[name] for row in given["rows"]], kind), **options)
        for name, kind in kinds.items()
    ]


def infer(model, inputs, output="prediction", **options):
    values = client.infer(models[model], inputs, **options).as_numpy(output).tolist()
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def refusal(model, inputs):
    try:
        client.infer(model, inputs)
    except InferenceServerException as error:
        return [error.status(), error.message()]


whole = [tensor("input", matrix.astype(np.float32))]
as_json = [triton.InferRequestedOutput("prediction", binary_data=False)]
odds = [triton.InferRequestedOutput("probabilities")]
found = {
    "health": [client.is_server_live(), client.is_server_ready()],
    "ready": [client.is_model_ready(models["price"], version) for version in ("", "1", "2")],
    "server": client.get_server_metadata(),
    "metadata": client.get_model_metadata(models["label"], "latest"),
    "price": [
        infer("price", columns()),
        infer("price", columns(binary_data=False), outputs=as_json, model_version="1"),
    ],
    "label": infer("label", columns()),
    "dear": infer("dear", columns()),
    "both": infer("both", columns()),
    "intervals": infer("price", columns(), "intervals", parameters={"interval": 0.8}),
    "numbers": [
        infer("numbers", [tensor("input", matrix.astype(kind))], "probabilities", outputs=odds)
        for kind in (np.float16, np.float32, np.float64, np.int8, np.int64, np.uint16)
    ]
    + [
        infer(
            "numbers",
            whole,
            "probabilities",
            outputs=odds,
            request_compression_algorithm=coding,
            response_compression_algorithm=coding,
        )
        for coding in ("gzip", "deflate")
    ],
    "head": client.infer(models["numbers"], whole, request_id="7").get_response(),
    "absent column": refusal(models["price"], columns()[:2]),
    "absent model": refusal("nobody", whole),
}
print(json.dumps(found))
