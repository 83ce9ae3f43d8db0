"""Registering a file that is larger than all the memory and disk that it takes."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from tests.calls import answer
from tests.servers import serving
from tests.stores import new_prefix

pytestmark = pytest.mark.cluster


def test_file_is_held_neither_in_memory_nor_on_the_local_disk(tmp_path):
    url, file = new_prefix(), tmp_path / "large.parquet"
    group = pl.DataFrame(np.random.default_rng(0).random((100_000, 20)))
    table = pl.concat([group] * 100, rechunk=False)
    table.write_parquet(file, compression="uncompressed", row_group_size=len(group))
    with serving(tmp_path, training=False, source_url=tmp_path.as_uri(), storage_url=url) as server:
        client, pid = server.client, server.process.pid
        made = answer(client.post("/v1/datasets?source=large.parquet", timeout=600), 201)
        file.unlink()
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
        assert 1024 * int(peak[1]) < 0.75 * made["size_bytes"]
        assert psutil.Process(pid).io_counters().write_bytes < 0.01 * made["size_bytes"]
        [last] = answer(client.get(f"/v1/datasets/large/rows?offset={len(table) - 1}"))["rows"]
        assert last == group.row(-1, named=True)
        answer(client.delete(f"/v1/datasets/{made['id']}"), 204)
