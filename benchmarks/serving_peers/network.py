"""The network that every peer serves, in as few NumPy calls as it takes."""

import os

import numpy as np

*HIDDEN, OUTPUT = np.load(os.environ["NETWORK_FILE"], allow_pickle=False).values()
_LAYERS = [(weights[:, :-1].T.copy(), weights[:, -1].copy()) for weights in (*HIDDEN, OUTPUT)]


def predict(rows: np.ndarray) -> np.ndarray:
    """Each row's class, by its position. The first layer includes the scaling of the inputs."""
    signal = rows.astype(np.float32, copy=False)
    for depth, (weights, bias) in enumerate(_LAYERS):
        signal = signal @ weights
        signal += bias
        if depth < len(HIDDEN):
            signal.clip(0, np.inf, signal)
    return signal.argmax(axis=1)
