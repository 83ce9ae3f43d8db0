import numpy as np

from fitserve.service.datasets.distributions import MOST_ROWS
from tests.calls import answer, upload


def distributions(client, query=None, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    name = upload(client, "".join(",".join(map(str, row)) + "\n" for row in rows).encode())
    found = answer(client.get(f"/v1/datasets/{name}/distributions", params=query))
    return found["row_count"], {column.pop("name"): column for column in found["columns"]}


def test_each_kind_of_column_is_counted(client):
    real = np.random.default_rng(0).normal(size=100).round(4)
    row_count, found = distributions(
        client,
        real=real,
        whole=range(100),
        few=[3, 1, 1, ""] * 25,
        word=["common"] * 60 + [f"rare{n:02}" for n in range(40)],
        flag=["true", "true", "true", "false"] * 25,
        day=["2024-01-31", "2024-03-01"] * 50,
        huge=[f"{n - 50}e306" for n in range(100)],
        long=["x" * 500] * 100,
    )
    assert row_count == 100
    assert found["real"]["counts"] == np.histogram(real, 24)[0].tolist()
    assert found["whole"]["edges"] == [*range(0, 100, 5), 99]
    assert found["whole"]["counts"] == [5] * 20
    assert (found["few"]["values"], found["few"]["counts"]) == ([1, 3], [50, 25])
    assert found["word"]["values"][:2] == ["common", "rare00"]
    assert (found["word"]["counts"], found["word"]["other"]) == ([60] + [1] * 11, 29)
    assert (found["flag"]["values"], found["flag"]["counts"]) == ([True, False], [75, 25])
    assert found["day"]["values"] == ["2024-01-31T00:00:00Z", "2024-03-01T00:00:00Z"]
    assert sum(found["huge"]["counts"]) == 100
    assert found["long"]["values"] == ["x" * 200]


def test_columns_come_in_pages(client):
    columns = {name: [1, 2] for name in "abcd"}
    assert list(distributions(client, {"offset": 1, "limit": 2}, **columns)[1]) == ["b", "c"]
    assert distributions(client, {"offset": 4}, **columns)[1] == {}


def test_large_sorted_table_is_sampled_from_end_to_end(client):
    row_count, found = distributions(client, half=["first"] * 60_000 + ["second"] * 60_000)
    assert 0.99 * MOST_ROWS < row_count <= MOST_ROWS
    assert all(0.48 < count / row_count < 0.52 for count in found["half"]["counts"])
