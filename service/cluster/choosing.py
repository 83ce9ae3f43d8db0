"""Which executor a run gets. Dask is imported only for a run that uses it."""

from fitserve.models.core.errors import TrainingError
from fitserve.models.core.executor import Executor, LocalExecutor


def executor_for(scheduler: str | None, threads: int) -> Executor:
    if scheduler is None:
        return LocalExecutor(threads)
    try:
        from fitserve.service.cluster.executor import DaskExecutor
        from fitserve.service.cluster.link import connect
    except ModuleNotFoundError:
        raise TrainingError(
            "cluster_unavailable",
            "FITSERVE_DASK_SCHEDULER is set, but Dask is not installed. Install fitserve with "
            "its `cluster` extra (`pip install '.[cluster]'` in its folder), or unset that.",
        ) from None
    return DaskExecutor(connect(scheduler), threads)
