import shutil
import time

import pytest
from fastapi.testclient import TestClient

from fitserve.service.app import create_app
from fitserve.service.settings import Settings
from tests.calls import FLAT, answer, predict, refusal, train, upload
from tests.servers import eventually, serving
from tests.service.access.cluster import own_cluster
from tests.service.access.support import (
    ADMIN_KEY,
    bearer,
    connect,
    in_process,
    make_key,
    measured,
    suspended,
)

URL = "/v1/models/flats/predict"


@pytest.fixture(scope="module")
def cluster():
    with own_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def service(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outage")
    with serving(folder, database_url=cluster.url, admin_key=ADMIN_KEY) as server:
        server.client.headers.update(bearer(ADMIN_KEY))
        upload(server.client, name="flats")
        train(server.client, "flats")
        yield server


def is_ready(client):
    return client.get("/readyz").status_code == 200


def test_while_the_database_is_stopped_known_keys_may_only_predict_for_a_time(cluster, service):
    admin = service.client
    strict = in_process(service.home, database_url=cluster.url, key_grace_seconds=1)
    kept, revoked = make_key(admin, "train"), make_key(admin, "predict")
    expected = predict(admin, "flats")
    answer(admin.delete(f"/v1/keys/{revoked['id']}"), 204)  # a change after the model was loaded
    with connect(service, kept["key"]) as client, strict:
        strict.headers.update(bearer(kept["key"]))
        assert predict(strict, "flats") == expected
        cluster.stop()
        try:
            assert "database" in refusal(client.get("/readyz"), 503, "database_unavailable")
            time.sleep(1)
            assert predict(client, "flats") == predict(client, "flats@1") == expected
            for response in [
                client.get("/v1/runs"),
                client.post("/v1/datasets?name=x", content="a\n1\n"),
                client.post(URL, json={"dataset": "flats"}),
                client.post("/v1/models/other/predict", json={"rows": [FLAT]}),
                client.post(URL, json={"rows": [FLAT]}, headers=bearer(revoked["key"])),
                strict.post(URL, json={"rows": [FLAT]}),
            ]:
                refusal(response, 503, "database_unavailable")
            answer(client.get("/healthz"))
            assert "\nfitserve_database_up 0" in client.get("/metrics").text
        finally:
            cluster.start()
        eventually(lambda: is_ready(client) and is_ready(strict))
        assert predict(strict, "flats") == expected
        answer(client.get("/v1/runs"))
        assert measured(client, "fitserve_database_up") == 1


def test_while_the_database_hangs_predictions_and_probes_answer(cluster, service):
    client = service.client
    expected = predict(client, "flats")
    with suspended(cluster.processes()):
        assert predict(client, "flats") == expected
        assert "not answered" in refusal(client.get("/readyz"), 503, "database_unavailable")
        assert predict(client, "flats") == expected
        refusal(client.get("/v1/runs"), 503, "database_unavailable")
    eventually(lambda: is_ready(client))
    answer(client.get("/v1/runs"))


def test_readiness_names_a_broken_store_and_a_shutdown(tmp_path):
    app = create_app(Settings(home=tmp_path))
    client, objects = TestClient(app), tmp_path / "objects"
    answer(client.get("/readyz"))
    shutil.rmtree(objects)
    objects.touch()
    assert "object store" in refusal(client.get("/readyz"), 503, "storage_unavailable")
    objects.unlink()
    objects.mkdir()
    answer(client.get("/readyz"))
    app.state.readiness.is_stopping = True
    refusal(client.get("/readyz"), 503, "shutting_down")
