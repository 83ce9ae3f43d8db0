"""What a key may do. This imports nothing slow, since the command line's help needs it."""

from typing import Literal

Role = Literal["predict", "train", "admin"]

RANKS: dict[Role, int] = {"predict": 0, "train": 1, "admin": 2}
"""Each role includes those below it."""
