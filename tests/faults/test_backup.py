import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from fitserve.models.core.errors import InvalidInputError
from fitserve.service.app import create_app
from fitserve.service.maintenance import backup
from fitserve.service.maintenance.backup import back_up
from fitserve.service.settings import Settings
from tests.calls import answer, predict, start_endless, train, upload
from tests.faults.support import await_tidiness, strays
from tests.servers import FLATS, eventually, serving
from tests.stores import query

pytestmark = pytest.mark.local_stores


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.thorough
def test_backup_of_a_busy_service_restores(tmp_path, monkeypatch):
    with serving(tmp_path, lease_seconds=1) as server, ThreadPoolExecutor() as pool:
        client, settings, done = server.client, Settings(home=server.home), threading.Event()
        flats, doomed = upload(client), upload(client)
        train(client, flats)
        expected, rows = predict(client, flats), answer(client.get(f"/v1/datasets/{flats}/rows"))
        running = start_endless(client, flats)

        def churn():
            while not done.is_set():
                answer(client.delete(f"/v1/datasets/{upload(client)}?all=true"), 204)

        def snapshot_then_delete(*paths, snapshot=backup._copy_database):
            """The worst moment: the snapshot has rows whose files are yet to be copied."""
            found = snapshot(*paths)
            answer(client.delete(f"/v1/datasets/{doomed}?all=true"), 204)
            answer(client.delete(f"/v1/models/{flats}?all=true"), 204)
            upload(client, name="later")
            return found

        [(folder,)] = query(server.home, "SELECT folder FROM model_versions")
        eventually(lambda: not (server.home / "objects" / folder / "draft").exists())
        version_files = files_in(server.home / "objects" / folder)
        monkeypatch.setattr(backup, "_copy_database", snapshot_then_delete)
        churning = pool.submit(churn)
        try:
            back_up(settings, tmp_path / "restored" / "home")
        finally:
            done.set()
        churning.result()
        answer(client.post(f"{running}/cancel"))
        await_tidiness(server.home)  # the deletions that waited for the backup

    with serving(tmp_path / "restored", lease_seconds=1) as server:
        client = server.client
        assert predict(client, flats) == expected
        assert files_in(server.home / "objects" / folder) == version_files
        datasets = answer(client.get("/v1/datasets"))["items"]
        assert {flats, doomed} <= (names := {dataset["name"] for dataset in datasets})
        assert "later" not in names
        for dataset in datasets:
            assert answer(client.get(f"/v1/datasets/{dataset['id']}/rows")) == rows
            uploaded = server.home / "objects/datasets" / dataset["id"] / "upload"
            assert uploaded.read_bytes() == FLATS.read_bytes()
        eventually(lambda: answer(client.get(running))["attempts"] == 2)
        answer(client.post(f"{running}/cancel"))
        await_tidiness(server.home)


def test_backup_refuses_what_it_cannot_do_and_leaves_no_half(tmp_path, monkeypatch):
    settings = Settings(home=tmp_path / "home")
    with pytest.raises(InvalidInputError, match="no database"):
        back_up(settings, tmp_path / "copy")
    upload(TestClient(create_app(settings), base_url="http://localhost"))
    with pytest.raises(InvalidInputError, match="inside the home"):
        back_up(settings, settings.home / "copy")
    with pytest.raises(InvalidInputError, match="not an empty folder"):
        back_up(settings, tmp_path)
    with pytest.raises(InvalidInputError, match="own tools"):
        back_up(Settings(home=settings.home, database_url="sqlite://"), tmp_path / "copy")

    back_up(settings, tmp_path / "whole")
    assert strays(tmp_path / "whole") == []
    monkeypatch.setattr(backup.shutil, "copyfile", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        back_up(settings, tmp_path / "half")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "whole"]
