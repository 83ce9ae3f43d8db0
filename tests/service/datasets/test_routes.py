import gzip

import pytest

from tests.calls import answer, refusal, upload
from tests.servers import serving
from tests.stores import storage_of, stored_keys

TABLE = b"code,mass\n1.10,2.5\n2,\n3,7\n"


def rows(client, dataset, **query):
    return answer(client.get(f"/v1/datasets/{dataset}/rows", params=query))["rows"]


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("small"), max_upload_bytes=2_000_000) as server:
        yield server


def files_of(server):
    scratch = {p for p in (server.home / "scratch").rglob("*") if p.is_file() and p.stat().st_size}
    return stored_keys(server.home) | scratch


def test_a_form_upload_is_named_after_its_file(client):
    files = {"file": ("../Größe 2024.csv.gz", gzip.compress(TABLE))}
    dataset = answer(client.post("/v1/datasets", files=files), 201)
    assert (dataset["name"], dataset["row_count"]) == ("Größe-2024", 3)
    assert (dataset["read_as"]["compression"], dataset["read_as"]["delimiter"]) == ("gzip", ",")
    assert [(c["name"], c["missing"]) for c in dataset["columns"]] == [("code", 0), ("mass", 1)]
    assert answer(client.get("/v1/datasets/Größe-2024")) == dataset
    assert dataset in answer(client.get("/v1/datasets"))["items"]


def test_rows_are_paged_across_parts(client):
    name = upload(client, "n\n" + "".join(f"{n}\n" for n in range(250_000)))
    assert [row["n"] for row in rows(client, name, offset=5, limit=100_000)] == [*range(5, 100_005)]
    assert rows(client, name, offset=249_999) == [{"n": 249_999}]
    assert rows(client, name, offset=2**53) == []


def test_reread_makes_a_new_dataset_that_outlives_the_old(client):
    name = upload(client, TABLE)
    first = answer(client.get(f"/v1/datasets/{name}"))["id"]
    answer(client.post(f"/v1/datasets/{name}/reread?type=code:category"), 201)
    assert rows(client, first)[0] == {"code": 1.1, "mass": 2.5}
    answer(client.delete(f"/v1/datasets/{first}"), 204)
    answer(client.post(f"/v1/datasets/{name}/reread?missing=2.5"), 201)
    assert rows(client, name)[0] == {"code": "1.10", "mass": None}


def test_deleting_frees_the_space(small_server):
    client, before = small_server.client, files_of(small_server)
    name = upload(client, TABLE, upload(client, TABLE))
    assert files_of(small_server) > before
    refusal(client.delete(f"/v1/datasets/{name}"), 422, "ambiguous_delete")
    answer(client.delete(f"/v1/datasets/{name}?all=true"), 204)
    refusal(client.get(f"/v1/datasets/{name}"), 404, "dataset_not_found")
    refusal(client.delete(f"/v1/datasets/{name}?all=true"), 404, "dataset_not_found")
    assert files_of(small_server) == before


def test_a_dataset_whose_files_have_just_gone_is_not_found(small_server):
    client = small_server.client
    dataset = answer(client.post("/v1/datasets", content=TABLE), 201)["id"]
    storage_of(small_server.home).delete_folder(f"datasets/{dataset}")
    refusal(client.get(f"/v1/datasets/{dataset}/rows"), 404, "dataset_not_found")
    refusal(client.post(f"/v1/datasets/{dataset}/reread"), 404, "dataset_not_found")


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
CUT_FORM = b'--b\r\nContent-Disposition: form-data; name="file"; filename="t"\r\n\r\n' + TABLE
REFUSALS = {
    "empty": ({"content": b""}, 422, "no_rows"),
    "empty in a form": ({"files": {"file": b""}}, 422, "no_rows"),
    "ragged late": ({"content": b"a,b\n" + b"1,2\n" * 400_000 + b"3\n"}, 422, "ragged_row"),
    "too large": ({"content": b"1\n" * 1_000_001}, 413, "body_too_large"),
    "wrong field": ({"files": {"table": TABLE}}, 422, "invalid_form"),
    "option in the form": ({"files": {"file": TABLE}, "data": {"name": "x"}}, 422, "invalid_form"),
    "malformed form": ({"content": TABLE, "headers": FORM}, 422, "invalid_form"),
    "form cut short": ({"content": CUT_FORM, "headers": FORM}, 422, "invalid_form"),
    **{
        query: ({"content": TABLE, "params": query}, 422, "invalid_request")
        for query in ["name=../x", "sep=tab", "encoding=rot13", "date_format=%25Q", "type=a:text"]
    },
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refused_upload_leaves_nothing(small_server, case):
    request, status, code = REFUSALS[case]
    client, before = small_server.client, files_of(small_server)
    datasets = answer(client.get("/v1/datasets"))
    refusal(client.post("/v1/datasets", **request), status, code)
    assert files_of(small_server) == before
    assert answer(client.get("/v1/datasets")) == datasets


def test_reread_keeps_the_types_of_other_columns(client):
    name = upload(client, TABLE)
    for query in ("code:category", "mass:category"):
        found = answer(client.post(f"/v1/datasets/{name}/reread?type={query}"), 201)
    assert [column["type"] for column in found["columns"]] == ["category", "category"]
