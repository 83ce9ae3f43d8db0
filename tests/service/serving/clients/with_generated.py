"""Generates a client from the OpenAPI document, then uploads, trains and predicts with it."""

import json
import subprocess
import sys
from pathlib import Path

url, given = sys.argv[1], json.load(sys.stdin)
Path("config.json").write_text('{"post_hooks": []}')  # they only reformat
generate = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
generate += ["--url", f"{url}/openapi.json", "--meta", "none", "--config", "config.json"]
subprocess.run([*generate, "--output-path", "generated"], check=True)
sys.path.insert(0, ".")


def use_it():
    from generated import Client, models
    from generated.api.datasets import upload_dataset
    from generated.api.predictions import predict
    from generated.api.runs import submit_run
    from generated.types import File

    client = Client(url, raise_on_unexpected_status=True)
    with Path(given["file"]).open("rb") as file:
        dataset = upload_dataset.sync(client=client, body=File(file), name=given["name"])
    request = models.RunRequest.from_dict({"dataset": dataset.id, **given["run"]})
    run = submit_run.sync(client=client, body=request, wait=100)
    rows = models.PredictRequest.from_dict({"rows": given["rows"]})
    return predict.sync(run.model, client=client, body=rows).to_dict()


calls = [path.stem for path in Path("generated/api").glob("*/[a-z]*.py")]
print(json.dumps({"calls": calls, "answer": use_it()}))
