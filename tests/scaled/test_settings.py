import pytest
from pydantic import ValidationError

from fitserve.service.settings import Settings


@pytest.mark.parametrize("address", ["tcp://dask-scheduler:8786", "tls://[::1]:1", "host:8786"])
def test_scheduler_address_is_taken_as_written(address):
    assert Settings(dask_scheduler=address).dask_scheduler == address


@pytest.mark.parametrize("address", ["http://host:8787", "tcp://host", "tcp://host:8786/", "host"])
def test_scheduler_address_that_would_fail_every_run_is_refused_at_the_start(address):
    with pytest.raises(ValidationError, match="tcp://host:8786"):
        Settings(dask_scheduler=address)
