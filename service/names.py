"""The rule for the names of datasets, models and aliases, and the ids that the service makes."""

import re
import secrets
from typing import Annotated

from pydantic import AfterValidator

MAX_NAME_CHARS = 100
_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME_CHARS - 1}}}")
_ID = re.compile(r"[a-z]+_[0-9a-f]{20}")


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None and not is_id(text)


def name_from(text: str) -> str | None:
    """The nearest name to free text such as a file's stem, if there is one."""
    name = re.sub(r"[^\w.-]+", "-", text).strip(".-")[:MAX_NAME_CHARS]
    return name if is_name(name) else None


def _checked_name(text: str) -> str:
    if not is_name(text):
        raise ValueError(
            f"a name has 1 to {MAX_NAME_CHARS} letters, digits, `_`, `.` or `-`, does not start "
            "with `.` or `-`, and does not look like an id"
        )
    return text


def _checked_name_or_id(text: str) -> str:
    return text if is_id(text) else _checked_name(text)


# Text from a caller passes one of these before it reaches a query: PostgreSQL fails on a NUL.
Name = Annotated[str, AfterValidator(_checked_name)]
NameOrId = Annotated[str, AfterValidator(_checked_name_or_id)]
