"""A distinct name for every column."""

from collections.abc import Sequence
from itertools import count

from fitserve.models.core.errors import InvalidInputError, Notice, listed
from fitserve.models.core.spelling import tidy
from fitserve.service.datasets.reader.cells import tidied
from fitserve.service.datasets.reader.source import Chunk


def given_names(found: Sequence[str], told: Sequence[str]) -> list[str]:
    """The names from the file or from `column_name`, with "" where a column has none."""
    if not told:
        return [tidy(name) for name in found]
    if len(told) > len(found) or any(found[len(told) :]):
        raise wrong_name_count(len(told), len(found))
    return [*told, *[""] * (len(found) - len(told))]


def names_as_trained(first: Chunk, width: int, targets: Sequence[str]) -> list[str]:
    """Names for a file without a header, when the model learned from one of this width."""
    every, _ = distinct_names([""] * width)
    inputs = [name for name in every if name not in targets]
    for names in (every, inputs):
        spare = first.columns[len(names) :]
        if len(names) <= len(first.columns) and all(tidied(c).is_null().all() for c in spare):
            return names
    raise InvalidInputError(
        "wrong_column_count",
        f"The file has no header and {len(first.columns)} columns, where training had {width} "
        "with the target. Send those, or name each column with `column_name`.",
    )


def wrong_name_count(names: int, columns: int) -> InvalidInputError:
    return InvalidInputError(
        "wrong_column_count",
        f"`column_name` gives {names} name{'s' * (names > 1)}, and the table has {columns} "
        "columns. Repeat it once for each column.",
    )


def distinct_names(given: Sequence[str]) -> tuple[list[str], list[Notice]]:
    reserved = set(given)
    names: dict[str, None] = {}
    renamed = []
    suffixes: dict[str, count[int]] = {}
    for place, own in enumerate(given, 1):
        name = stem = own or f"column_{place}"
        while name in names or (name != own and name in reserved):
            name = f"{stem}_{next(suffixes.setdefault(stem, count(2)))}"
        names[name] = None
        if own and name != own:
            renamed.append(name)
    message = f"Some columns shared a name, so the later ones are called {listed(renamed)}."
    return list(names), [Notice(code="duplicate_names", message=message)] if renamed else []
