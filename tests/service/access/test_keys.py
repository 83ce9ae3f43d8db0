import hashlib
import json
import re
import time

import pytest
from alembic import command as alembic
from alembic.config import Config
from sqlalchemy import create_engine

from tests.calls import FLAT, answer, predict, refusal, start_endless
from tests.servers import FLATS
from tests.service.access.support import (
    bearer,
    client_of_each_process,
    command,
    connect,
    in_process,
    make_key,
    raw_connection,
)
from tests.stores import query


def head_of(call, key, *headers):
    lines = [f"{call} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {key}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def test_secret_is_shown_once_and_stored_hashed(locked):
    made = make_key(locked.client, "train", name="the nightly job")
    listing = locked.client.get("/v1/keys")
    assert answer(listing)["items"][0] == {
        "id": made["id"],
        "name": "the nightly job",
        "role": "train",
        "created_at": made["created_at"],
    }
    stored = b"".join(file.read_bytes() for file in locked.home.glob("fitserve.db*"))
    stored += repr(query(locked.home, "SELECT * FROM keys")).encode()
    assert made["id"].encode() in stored
    assert made["key"].encode() not in stored + listing.content + locked.log.encode()


@pytest.mark.parametrize(
    "body",
    [{}, {"role": "root"}, *({"role": "train", "name": n} for n in ["a\0", "a\n", "a" * 101])],
)
def test_bad_request_for_a_key_is_refused(locked, body):
    refusal(locked.client.post("/v1/keys", json=body), 422, "invalid_request")


def test_key_works_everywhere_at_once_and_nowhere_a_second_after_it_is_revoked(locked):
    with client_of_each_process(locked) as (first, second):
        made = make_key(first, "train")
        answer(second.get("/v1/runs", headers=bearer(made["key"])))
        answer(first.delete(f"/v1/keys/{made['id']}"), 204)
        refusal(first.get("/v1/runs", headers=bearer(made["key"])), 401, "key_invalid")
        time.sleep(1)
        refusal(second.get("/v1/runs", headers=bearer(made["key"])), 401, "key_invalid")
        refusal(second.delete(f"/v1/keys/{made['id']}"), 404, "key_not_found")
        assert made["id"] not in second.get("/v1/keys").text


def test_revoking_a_key_ends_its_streams_and_waits(locked):
    client, made = locked.client, make_key(locked.client, "train")
    url = start_endless(client, "flats")
    with connect(locked, made["key"]) as holder, raw_connection(locked) as waiting:
        waiting.sendall(head_of(f"GET {url}?wait=100", made["key"]))
        with holder.stream("GET", f"{url}/events") as stream:
            lines = stream.iter_lines()
            assert next(lines).startswith("data:")
            answer(client.delete(f"/v1/keys/{made['id']}"), 204)
            assert sum(1 for _ in zip(range(200), lines, strict=False)) < 200
        assert answer(client.get(url))["state"] == "running"
        time.sleep(1)
        answer(client.post(f"{url}/cancel"))
        assert waiting.recv(12) == b"HTTP/1.1 401"


def test_request_begun_before_its_key_is_revoked_cannot_be_finished_after(locked):
    made = make_key(locked.client, "admin")
    bodies = {
        "/v1/keys": ("application/json", b'{"role": "admin"}'),
        "/v1/models/flats/predict": ("application/json", json.dumps({"rows": [FLAT]}).encode()),
        "/v1/datasets?name=late": ("text/csv", FLATS.read_bytes()),
    }
    connections = {path: raw_connection(locked) for path in bodies}
    for path, (kind, body) in bodies.items():
        more = f"Content-Type: {kind}", f"Content-Length: {len(body)}", "Expect: 100-continue"
        connections[path].sendall(head_of(f"POST {path}", made["key"], *more))
        assert connections[path].recv(100).startswith(b"HTTP/1.1 100")
    answer(locked.client.delete(f"/v1/keys/{made['id']}"), 204)
    time.sleep(1)
    for path, (_, body) in bodies.items():
        with connections[path] as connection:
            connection.sendall(body)
            assert connection.recv(12) == b"HTTP/1.1 401", path


@pytest.mark.local_stores
def test_backup_of_a_running_service_restores_its_keys_rows_and_models(locked, tmp_path):
    key, copy = make_key(locked.client, "train")["key"], tmp_path / "copy"
    assert command(locked.home, "backup", copy).exit_code == 0
    again = command(locked.home, "backup", copy)
    assert (again.exit_code, "Name a new one" in again.output) == (1, True)
    with in_process(copy) as restored:
        refusal(restored.get("/v1/runs"), 401, "key_required")
        restored.headers.update(bearer(key))
        assert predict(restored, "flats") == predict(locked.client, "flats")
        url = "/v1/datasets/flats/rows"
        assert answer(restored.get(url)) == answer(locked.client.get(url))


def test_first_key_closes_the_service_for_good_but_the_operator_can_get_back_in(tmp_path):
    with in_process(tmp_path) as client:
        made = make_key(client, "admin")
        assert [warning["code"] for warning in made["warnings"]] == ["first_key"]
        refusal(client.get("/v1/runs"), 401, "key_required")
        answer(client.delete(f"/v1/keys/{made['id']}", headers=bearer(made["key"])), 204)
        refusal(client.get("/v1/runs"), 401, "key_required")
    with in_process(tmp_path) as client:
        refusal(client.get("/v1/runs"), 401, "key_required")
        secret = command(tmp_path, "keys", "create", "--role", "admin", "--name", "spare").stdout
        answer(client.get("/v1/keys", headers=bearer(secret.strip())))
        key_id, role, _, name = command(tmp_path, "keys", "list").stdout.split()
        assert (role, name) == ("admin", "spare")
        assert command(tmp_path, "keys", "revoke", key_id).exit_code == 0
        time.sleep(1)
        refusal(client.get("/v1/keys", headers=bearer(secret.strip())), 401, "key_invalid")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "models.example"])
def test_off_loopback_the_first_start_alone_makes_a_key(tmp_path, capsys, host):
    refusal(in_process(tmp_path, host=host).get("/v1/runs"), 401, "key_required")
    printed = capsys.readouterr()
    [key] = re.findall(r"Bearer (\S+)", printed.out)
    assert key not in printed.err
    answer(in_process(tmp_path, host=host).get("/v1/keys", headers=bearer(key)))
    assert "Bearer" not in capsys.readouterr().out


def test_key_from_before_roles_becomes_an_admin_key(tmp_path, database_url):
    engine = create_engine(database_url)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "fitserve.migrations:.")
        alembic.upgrade(config, "0002")
        digest = hashlib.sha256(b"fs_old").hexdigest()
        connection.exec_driver_sql(
            f"INSERT INTO keys (digest, created_at) VALUES ('{digest}', '2026-01-01 00:00:00')"
        )
    engine.dispose()
    with in_process(tmp_path, database_url=database_url) as client:
        client.headers.update(bearer("fs_old"))
        [key] = answer(client.get("/v1/keys"))["items"]
        assert key["role"] == "admin"
        refusal(client.delete("/v1/keys/a%00"), 404, "key_not_found")
        answer(client.delete(f"/v1/keys/{key['id']}"), 204)
        refusal(client.get("/v1/keys"), 401, "key_invalid")
