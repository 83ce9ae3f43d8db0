import pickle

from fitserve.service.storage import Storage
from tests.stores import settings_of


def test_sweep_removes_leftovers_but_never_a_folder_in_use(tmp_path):
    storage = Storage.open(settings_of(tmp_path))
    (storage.scratch / "left-by-a-crash").mkdir()
    with storage.scratch_folder() as folder:
        storage.sweep_scratch()
        assert list(storage.scratch.iterdir()) == [folder]
    assert list(storage.scratch.iterdir()) == []


def test_copy_of_the_handle_deletes_one_folder_only(tmp_path):
    storage = Storage.open(settings_of(tmp_path / "a home with 100% odd #name"))
    for key in ["a/1", "a/deep/2", "ab/3"]:
        storage.objects.put(key, b"x")
    pickle.loads(pickle.dumps(storage)).delete_folder("a")
    assert [found["path"] for found in storage.objects.list().collect()] == ["ab/3"]
