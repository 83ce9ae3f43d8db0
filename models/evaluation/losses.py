"""The one loss by which specs, models and inputs are told apart."""

import numpy as np

from fitserve.models.core.arrays import Floats


def row_losses(estimates: Floats, actual: np.ndarray, variances: Floats) -> Floats:
    """Each row's log loss; or its squared error over the variance, so that several targets count
    alike whatever their units."""
    if actual.ndim == 1:
        return np.asarray(-np.log(np.maximum(estimates[np.arange(len(actual)), actual], 1e-15)))
    return np.asarray(((estimates - actual) ** 2 / variances).mean(axis=1))


def variances_of(actual: np.ndarray) -> Floats:
    variances = actual.var(axis=0)
    return np.where(variances > 0, variances, 1.0)
