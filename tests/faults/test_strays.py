"""What is cleared up, and above all what is not."""

import shutil
import time

import pytest
from sqlalchemy import select, update

from fitserve.service import folders
from fitserve.service.database import connect, sessions_of
from fitserve.service.datasets.tables import Dataset
from fitserve.service.errors import UnavailableError
from fitserve.service.folders import LooseFolder
from fitserve.service.maintenance.backup import back_up
from fitserve.service.maintenance.strays import Sweeper
from fitserve.service.settings import Settings
from fitserve.service.storage import Storage
from fitserve.service.upgrade import upgrade
from tests.stores import SHARED, new_prefix


class Replica:
    """The parts of a process that write and sweep folders."""

    def __init__(self, settings):
        self.settings, self.engine = settings, connect(settings)
        upgrade(self.engine)
        self.database, self.storage = sessions_of(self.engine), Storage.open(settings)
        self.sweeper = Sweeper(self.database, self.storage, lease_seconds=600)
        self.sweeper.renew_lease()

    def begin_upload(self, name):
        """Returns what finishes it. To the other replicas it is another process's upload."""
        dataset = Dataset(id=name, name=name, size_bytes=1, row_count=1, overrides={}, read_as={})
        dataset.parts = dataset.columns = dataset.warnings = []
        writing = folders.writing_for(dataset, self.database, self.storage, f"datasets/{name}")
        writing.__enter__()
        self.storage.objects.put(f"datasets/{name}/upload", b"rows")
        folders.being_written.clear()

        def finish():
            folders.being_written.add(f"datasets/{name}")
            writing.__exit__(None, None, None)

        return finish

    def lose_lease(self):
        own = update(LooseFolder).filter_by(path=self.storage.temporary)
        with self.database.begin() as session:
            session.execute(own.values(lease_ends=0))

    def sweep(self, in_touch_for=10**6):
        self.sweeper._in_touch_since = time.time() - in_touch_for
        self.sweeper.sweep()

    @property
    def keys(self):
        return sorted(found["path"] for found in self.storage.objects.list().collect())


@pytest.fixture
def replicas(tmp_path, database_url):
    """Two that share a database and a store, and no home."""
    (tmp_path / "store").mkdir()
    store = new_prefix() if SHARED else (tmp_path / "store").as_uri()
    shared = {"database_url": database_url, "storage_url": store}
    pair = [Replica(Settings(home=tmp_path / name, **shared)) for name in "ab"]
    yield pair
    for replica in pair:
        replica.engine.dispose()


def test_files_of_a_live_replica_are_left_alone(replicas):
    writer, other = replicas
    finish = writer.begin_upload("a")
    writer.storage.objects.put(reading := f"{writer.storage.temporary}/reading/0", b"rows")
    other.sweep()
    finish()
    other.sweep()
    assert other.keys == ["datasets/a/upload", reading]


def test_files_of_a_dead_replica_go_and_if_it_only_slept_its_upload_fails(replicas, tmp_path):
    writer, other = replicas
    finish = writer.begin_upload("a")
    writer.storage.objects.put(f"{writer.storage.temporary}/reading/0", b"rows")
    if not SHARED:
        (tmp_path / "store/datasets/a/part#1").write_text("a write that was cut short")
    writer.lose_lease()
    other.sweep(in_touch_for=0)  # as after an outage, which ends everyone's lease
    assert len(other.keys) == 3
    other.sweep()
    assert other.keys == list((tmp_path / "store").glob("*/*")) == []

    writer.storage.objects.put("datasets/a/late", b"rows")
    with pytest.raises(UnavailableError, match="stalled"):
        finish()
    with other.database() as session:
        assert (session.scalar(select(Dataset)), other.keys) == (None, [])


def test_empty_or_restored_database_deletes_nothing_that_was_finished(tmp_path):
    live = Replica(Settings(home=tmp_path / "live"))
    live.begin_upload("before")()
    finish = live.begin_upload("during")
    back_up(live.settings, tmp_path / "restored")
    finish()
    live.begin_upload("after")()
    keys = live.keys
    assert len(keys) == 3

    for name in ["empty", "restored"]:
        shutil.rmtree(tmp_path / name / "objects", ignore_errors=True)
        store = (tmp_path / "live/objects").as_uri()
        stranger = Replica(Settings(home=tmp_path / name, storage_url=store))
        with stranger.database.begin() as session:
            session.execute(update(LooseFolder).values(lease_ends=0))
        stranger.sweep()
        with stranger.database() as session:
            assert session.scalar(select(LooseFolder)) is None  # it did look at each
        assert live.keys == keys
