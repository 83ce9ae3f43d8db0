"""From a file's bytes to its description and tensors, each well-formed in itself."""

from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from pydantic import ValidationError

from fitserve.models.core.bundle import Arrays
from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.models.export.checks.description import Description
from fitserve.models.export.checks.faults import refusal, require
from fitserve.models.model import FORMAT_VERSION

MOST_JSON_VALUES = 5_000_000  # parsed, a value can take thirty times the bytes of its text
MOST_TENSORS = 20_000
MOST_FAULTS_READ = 1_000


def opened(data: bytes) -> tuple[Description, Arrays]:
    end = 8 + int.from_bytes(data[:8], "little")
    require(data[8:9] == b"{", "it is not a safetensors file")
    require(end <= len(data), "it is cut short, or is not a safetensors file")
    header = _parsed(data[8:end], "header")
    require(len(header) <= MOST_TENSORS, f"it has more than {MOST_TENSORS:,} tensors")
    match header.pop("__metadata__", None):
        case {"fitserve": str(text)}:
            return _description(text.encode()), _tensors(data, header)
    raise refusal("it is a safetensors file, but not one that fitserve wrote")


def _parsed(text: bytes, part: str) -> Any:
    values = sum(map(text.count, (b",", b"[", b"{")))
    require(values <= MOST_JSON_VALUES, f"its {part} has more than {MOST_JSON_VALUES:,} values")
    try:
        return orjson.loads(text)  # which, unlike `json`, refuses NaN and broken Unicode
    except orjson.JSONDecodeError:
        raise refusal(f"its {part} is not valid JSON") from None


def _description(text: bytes) -> Description:
    match _parsed(text, "description"):
        case {"format": int(version)} if version > FORMAT_VERSION:
            raise InvalidInputError(
                "newer_format", f"The file has format {version}. Upgrade fitserve to use it."
            )
    try:
        description = Description.model_validate_json(text, strict=True)
        orjson.dumps(description.model_dump())
    except ValidationError as error:
        raise refusal(_complaint(error)) from None
    except orjson.JSONEncodeError:
        raise refusal("its description has a whole number of more than 64 bits") from None
    return description


def _complaint(error: ValidationError) -> str:
    if error.error_count() > MOST_FAULTS_READ:
        return f"its description is wrong in {error.error_count():,} places"
    fault = error.errors(include_input=False)[0]
    place = ".".join(str(step)[:80] for step in fault["loc"])
    return f"its description is wrong at `{place or 'the top'}` ({fault['msg'][:200]})"


def _tensors(data: bytes, header: dict[str, Any]) -> Arrays:
    for name, entry in header.items():
        require(
            isinstance(entry, dict) and entry.get("dtype") in ("F32", "F64"),
            f"the tensor {listed([name])} is neither float32 nor float64",
        )
    try:
        tensors = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, ValueError):
        raise refusal("it is cut short, or its tensors do not match its header") from None
    for name, tensor in tensors.items():
        require(np.isfinite(tensor).all(), f"the tensor {listed([name])} holds NaN or infinity")
    return tensors
