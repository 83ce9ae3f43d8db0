"""A training step is a fixed list of NumPy calls on fixed buffers, built once and replayed.

On small networks the interpreter costs more than the arithmetic, and a replay leaves it
nothing to look up, slice or allocate.
"""

from collections.abc import Callable

Tape = list[Callable[[], object]]


def play(tape: Tape) -> None:
    for call in tape:
        call()
