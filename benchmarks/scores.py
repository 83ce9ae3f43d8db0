"""Finished fits, kept on disk so that an interrupted benchmark resumes."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".bench"


@dataclass(frozen=True)
class Score:
    error: float
    seconds: float
    log_loss: float | None = None


def remembered(method: str, table: str, seed: int, measure: Callable[[], Score]) -> Score:
    path = FOLDER / "scores" / f"{method}-{table}-{seed}.json"
    if not path.exists():
        score = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(score)))
    return Score(**json.loads(path.read_text()))
