"""How a file is refused."""

from collections import Counter
from collections.abc import Hashable, Iterable

from fitserve.models.core.errors import InvalidInputError, listed

LARGEST_NUMBER = 1e120  # past any target that training takes, yet its square fits in a float


def refusal(cause: str) -> InvalidInputError:
    return InvalidInputError(
        "invalid_model_file",
        f"The model file cannot be used: {cause}. It must be, whole and unchanged, what "
        "GET /v1/models/{model}/export?format=safetensors gave.",
    )


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise refusal(otherwise)


def require_distinct(values: Iterable[Hashable], holder: str) -> None:
    repeated = [value for value, count in Counter(values).items() if count > 1]
    require(not repeated, f"{listed(repeated)} comes twice in {holder}")
