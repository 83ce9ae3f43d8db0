"""`fitserve.load`. That it answers as the HTTP API does is tested beside the export route."""

import subprocess
import sys
from datetime import date, datetime, timedelta, timezone

import pytest

import fitserve
from fitserve.models.core.errors import InvalidInputError
from tests.models.export.support import FNNRW, blend, trained


@pytest.fixture
def saved(tmp_path):
    def save(model):
        (tmp_path / "model.safetensors").write_bytes(model.to_bytes())
        return tmp_path / "model.safetensors"

    return save


def test_importing_is_light_and_loading_needs_no_service(saved):
    script = """
import sys, fitserve
assert not {"numpy", "pydantic"} & sys.modules.keys()
model = fitserve.load(sys.argv[1])
print(model.predict([model.card.example]).predictions)
heavy = {"fitserve.service", "fastapi", "sqlalchemy", "polars", "onnx", "optuna"}
assert not heavy & sys.modules.keys()
"""
    printed = subprocess.check_output([sys.executable, "-c", script, saved(blend("kind"))])
    assert printed.strip() in (b"['high']", b"['low']")


def test_rows_may_be_lists_or_any_iterable(saved):
    model = fitserve.load(saved(blend("kind")))
    row = model.card.example
    answer = model.predict(iter([row]), probabilities=True)
    assert model.predict([(*row.values(),)], columns=list(row), probabilities=True) == answer
    assert model.predict([]).predictions == []


def test_dates_may_be_objects(saved):
    model = fitserve.load(saved(blend("surplus")))
    noon = datetime(2024, 2, 29, 12, tzinfo=timezone(timedelta(hours=2)))
    objects, texts = (
        model.predict([model.card.example | {"sold": sold} for sold in dates])
        for dates in ([date(2024, 2, 29), noon], ["29/02/2024", "2024-02-29T10:00Z"])
    )
    assert objects == texts


def test_several_targets_give_a_dict_a_row(saved):
    model = fitserve.load(saved(trained(FNNRW, ["amount", "surplus"])))
    answer = model.predict([model.card.example], interval=0.8)
    for target in ("amount", "surplus"):
        low, high = answer.intervals[0][target]
        assert low <= answer.predictions[0][target] < high


@pytest.mark.parametrize(
    ("target", "change", "options", "code"),
    [
        ("kind", {"a": "many"}, {}, "invalid_value"),
        ("kind", {}, {"threshold": 1.5}, "invalid_request"),
        ("kind", {}, {"interval": 0.9}, "interval_needs_regression"),
        ("surplus", {}, {"interval": 90}, "invalid_request"),
        ("surplus", {}, {"probabilities": True}, "probabilities_need_classes"),
        ("surplus", {}, {"threshold": 0.5}, "threshold_needs_two_classes"),
    ],
)
def test_bad_request_is_refused(saved, target, change, options, code):
    model = fitserve.load(saved(blend(target)))
    with pytest.raises(InvalidInputError) as refused:
        model.predict([model.card.example | change], **options)
    assert refused.value.code == code


def test_file_is_checked(saved):
    path = saved(blend("kind"))
    path.write_bytes(path.read_bytes()[:-4] + b"\xff" * 4)
    with pytest.raises(InvalidInputError, match="NaN"):
        fitserve.load(path)
