import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitserve.models.core.errors import TrainingError
from fitserve.models.fnnrw import sums
from fitserve.models.fnnrw.network import input_matrix
from fitserve.models.fnnrw.subsets import Subset
from tests.models.support import FEATURES, codes, fit, mixed, prepared, table


def solve(source, watch=lambda _: None, **spec):
    options = {"target": "amount", "exclude": ["kind"], "validation": "none", "workers": 2}
    return fit(source, watch=watch, spec={"type": "fnnrw"} | spec, **options)


def assert_is_the_ridge_solution(result, columns, repeats=1, tolerance=1e-3):
    """Against least squares on the stacked system, in float64 and without any Gram matrix."""
    model, batch = result.model, table(**columns).batch
    network = model.networks[0]
    layer = network.layer.astype("float64")
    features = layer.features(model.encoder.encode(batch)).T
    targets = model.ensembles[0].head.scale(columns["amount"][:, None]) - network.output_centres.T
    penalty = np.sqrt(model.card.fit.ridge * layer.ridge_scale / repeats) * np.eye(layer.width)
    padded = np.vstack([targets, np.zeros((layer.width, 1))])
    weights = np.linalg.lstsq(np.vstack([features, penalty]), padded)[0]
    expected = model.ensembles[0].head.unscale(features @ weights + network.output_centres.T)
    assert_allclose(model.predict(batch).values, expected, atol=tolerance * columns["amount"].std())


@pytest.mark.parametrize("subsets", [1, 2, 7, 100])  # 100 makes them smaller than the layer
@pytest.mark.parametrize("block_rows", [13, 8192])
def test_direct_solver_for_any_subsets_and_blocks(subsets, block_rows, monkeypatch):
    monkeypatch.setattr(sums, "MOST_BLOCK_ROWS", block_rows)
    result = solve(table(**mixed()), hidden_units=80, ridge=0.05, subsets=subsets)
    assert result.model.card.fit.dtype == "float32"
    assert_is_the_ridge_solution(result, mixed())


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("init", ["data", "interval", "uniform"])
@pytest.mark.parametrize("ridge", [1e-8, 1e-3, "auto"])
def test_direct_solver_for_every_layer_and_ridge(activation, init, ridge):
    result = solve(
        table(**mixed()), hidden_units=150, ridge=ridge, init=init, activation=activation
    )
    assert_is_the_ridge_solution(result, mixed())


def test_a_tiny_ridge_moves_to_float64():
    result = solve(table(**mixed()), hidden_units=150, ridge=1e-7)
    assert result.model.card.fit.dtype == "float64"


@pytest.mark.parametrize("ridge", [1e-6, 0.05, "auto"])
def test_more_units_than_rows(ridge):
    assert_is_the_ridge_solution(
        solve(table(**mixed(60)), hidden_units=300, ridge=ridge), mixed(60)
    )


@pytest.mark.parametrize("ridge", [0.05, "auto"])
def test_two_million_mostly_duplicate_rows(ridge):
    distinct = {name: mixed(40)[name] for name in ("a", "b", "amount")}
    many = {name: np.tile(values, 50_000) for name, values in distinct.items()}
    spec = {"type": "fnnrw", "hidden_units": 60, "ridge": ridge}
    result = fit(table(**many), target="amount", validation="none", spec=spec, workers=2)
    assert_is_the_ridge_solution(result, distinct, repeats=50_000)


@pytest.mark.parametrize("preset", ["classic", "paper"])
def test_published_presets_solve_the_published_equation(preset):
    columns = mixed()
    result = solve(table(**columns), preset=preset, hidden_units=40, solver="direct")
    model, batch = result.model, table(**columns).batch
    layer, inputs = model.networks[0].layer, model.encoder.encode(batch)
    assert (inputs.numbers.min(), inputs.numbers.max()) == pytest.approx((0, 1))
    slopes = np.abs(2 * layer.weights[:, :-1])
    low, high = (0, 1) if preset == "classic" else (np.log(9), 3 * np.log(9))
    assert (slopes.min(), slopes.max()) == pytest.approx((low, high), abs=0.05)
    sums = 2 * layer.weights @ input_matrix(layer.structure.layout, inputs, np.dtype("float64"))
    hidden = (1 / (1 + np.exp(-sums))).T
    targets = model.ensembles[0].head.scale(columns["amount"][:, None])
    beta = np.linalg.solve(hidden.T @ hidden + 0.05 * np.eye(40), hidden.T @ targets)
    assert_allclose(
        model.predict(batch).values, model.ensembles[0].head.unscale(hidden @ beta), atol=1e-7
    )


@pytest.mark.parametrize("subsets", [1, 4, 40])
@pytest.mark.parametrize("ridge", [0.05, "auto"])
def test_iterative_solver_reaches_the_same_answer(subsets, ridge):
    history = []
    spec = {"hidden_units": 80, "ridge": ridge, "subsets": subsets, "solver": "iterative"}
    result = solve(table(**mixed()), history.append, **spec)
    summary, rounds = result.model.card.fit, [report for report in history if report.round]
    assert summary.converged
    assert "not_converged" not in codes(result)
    assert [report.round for report in rounds] == list(range(1, summary.rounds + 1))
    assert rounds[-1].residual == pytest.approx(summary.residual, rel=0.1, abs=1e-12)
    assert_is_the_ridge_solution(result, mixed())


def test_a_fixed_step_reaches_it_too_given_enough_rounds():
    spec = {"solver": "iterative", "subsets": 2, "learning_rate": 0.3, "tolerance": 1e-9}
    result = solve(table(**mixed()), hidden_units=20, ridge=1, **spec)
    assert_is_the_ridge_solution(result, mixed())


@pytest.mark.parametrize(
    "spec", [{"solver": "iterative", "subsets": 5, "max_rounds": 2}, {"preset": "paper"}]
)
def test_a_run_that_did_not_converge_says_so(spec):
    result = solve(table(**mixed()), hidden_units=60, **spec)
    assert not result.model.card.fit.converged
    assert "not_converged" in codes(result)


def test_too_large_a_step_fails_with_the_remedy():
    with pytest.raises(TrainingError, match="Lower the `learning_rate`"):
        solve(table(**mixed()), preset="paper", hidden_units=100, learning_rate=1)


@pytest.mark.parametrize("change", [{"r": 0.3}, {"s": 8}, {"scaling": "standard"}])
def test_fields_of_the_layer_change_the_model(change):
    usual, changed = (solve(table(**mixed()), hidden_units=50, **c) for c in ({}, change))
    assert usual.metrics.train.rmse != changed.metrics.train.rmse


def test_auto_ridge_is_near_the_best_on_new_rows():
    options = {"target": "amount", "features": FEATURES, "validation": "none"}

    def error(ridge):
        spec = {"type": "fnnrw", "hidden_units": 300, "ridge": ridge}
        result = fit(table(**mixed()), table(**mixed(2000, seed=1)), spec=spec, **options)
        return result.metrics.test.rmse

    errors = [error(10.0**power) for power in range(-5, 3)]
    assert error("auto") < 1.1 * min(errors) < max(errors)


def test_auto_ridge_knows_that_uneven_weights_leave_fewer_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 1000))
    columns = dict(zip("abcd", x, strict=True)) | {"y": x[0] + rng.normal(size=1000)}
    source = table(**columns, w=np.where(rng.random(1000) < 0.05, 19, 0.05))
    spec = {"type": "fnnrw", "hidden_units": 200}
    model = fit(source, target="y", weight_column="w", validation="none", spec=spec).model
    assert np.std(model.predict(source.batch).values[:, 0] - x[0]) < 0.5


def test_a_weight_of_three_is_three_copies_of_the_row():
    columns = mixed(200)
    weights = np.random.default_rng(0).integers(1, 4, 200)
    spec = {"type": "fnnrw", "preset": "classic", "hidden_units": 30, "scaling": "none"}
    options = {"target": "amount", "features": ["a", "b"], "validation": "none", "spec": spec}
    weighted = fit(table(**columns, w=weights), weight_column="w", **options).model
    copied = fit(table(**{n: v.repeat(weights) for n, v in columns.items()}), **options).model
    batch = table(**columns).batch
    assert_allclose(weighted.predict(batch).values, copied.predict(batch).values, atol=1e-6)


@pytest.mark.parametrize(("part_rows", "count"), [(1000, 7), (250, 7), (37, 3), (600, 1)])
def test_subsets_share_out_every_row_once(part_rows, count):
    source = table(part_rows, x=np.arange(1000) / 2, y=np.arange(1000) / 3)
    rows = prepared(source, target="y", spec={"type": "fnnrw", "scaling": "none"})
    shares = [
        np.concatenate([p.inputs.numbers[:, 0] for p in Subset(rows, None, i, count, 0).pieces()])
        for i in range(count)
    ]
    assert sorted(np.concatenate(shares)) == list(np.arange(1000) / 2)
    assert max(map(len, shares)) <= 1.5 * min(map(len, shares))


def test_a_time_limit_fits_the_rows_that_it_reached():
    spec = {"type": "fnnrw", "hidden_units": 20, "subsets": 1}
    options = {"target": "amount", "features": FEATURES, "time_limit": 1e-9}
    result = fit(table(**mixed(30_000)), spec=spec, **options)
    assert "time_limit_reached" in codes(result)
    assert result.metrics.validation.r2 > 0.6
