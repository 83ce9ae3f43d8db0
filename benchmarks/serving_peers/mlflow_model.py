"""Run as a script, this saves the model that MLflow then serves."""

import sys

import mlflow
import network
import numpy as np


class Letter(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return network.predict(np.asarray(model_input))


if __name__ == "__main__":
    # With no signature, there is none to enforce on each request.
    mlflow.pyfunc.save_model(sys.argv[1], python_model=Letter(), pip_requirements=[])
