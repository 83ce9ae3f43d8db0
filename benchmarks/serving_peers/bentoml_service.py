import bentoml
import network
import numpy as np


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Letter:
    @bentoml.api
    async def predict(self, rows: np.ndarray) -> np.ndarray:  # async saves a trip to a thread
        return network.predict(rows)
