import numpy as np
import pytest

from fitserve.models.core.errors import InvalidInputError
from tests.models.support import QUICK_FNNRW, codes, fit, mixed, planned, table

ROWS = 200
RNG = np.random.default_rng(0)
SOURCE = table(
    **mixed(ROWS),
    three=RNG.choice(["x", "y", "z"], ROWS),
    flat=[1] * ROWS,
    negative=np.arange(ROWS) / 2 - 1,
    big=np.arange(ROWS) * 1e50,
    huge=np.append(RNG.random(ROWS - 1), 1.7e308),
    name=[f"n{n}" for n in range(ROWS)],
)


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ({"target": "Amount"}, "unknown_column", "Did you mean 'amount'"),
        ({"features": ["a", "zzz"]}, "unknown_column", "`features` names the column 'zzz'"),
        ({"exclude": ["zzz"]}, "unknown_column", "`exclude`"),
        ({"features": ["a", "amount"]}, "target_in_features", "'amount' is a target"),
        ({"features": ["a"], "exclude": ["a"]}, "no_features", "No column"),
        ({"target": "flat"}, "constant_target", "'flat'"),
        ({"target": "name"}, "too_many_classes", "200 different"),
        ({"target": "kind", "task": "regression"}, "target_not_number", "'kind'"),
        ({"target": ["amount", "kind"]}, "target_not_number", "'kind'"),
        ({"target": ["a", "b"], "task": "classification"}, "several_class_targets", "one target"),
        ({"weight_column": "gappy"}, "bad_weights", "missing values"),
        ({"weight_column": "negative"}, "bad_weights", "-1"),
        ({"weight_column": "huge"}, "bad_weights", "goes up to"),
        ({"target": "huge"}, "target_too_large", "`missing`"),
        ({"target": "three", "label_map": {"x": True, "y": 1}}, "mixed_labels", "one kind"),
        (
            {"target": "big", "spec": {"type": "fnnrw", "scaling": "none"}},
            "target_too_large",
            "`scaling`",
        ),
        ({"threshold": 0.3}, "option_does_not_apply", "regression"),
        ({"target": "three", "threshold": 0}, "option_does_not_apply", "3 classes"),
        ({"target": "kind", "positive_class": "High"}, "unknown_class", "Did you mean 'high'"),
        ({"target": "kind", "class_weight": {"mid": 2}}, "unknown_class", "'mid'"),
        ({"target": "kind", "label_map": {"low": "high"}}, "constant_target", "needs two"),
        ({"spec": {"type": "bpnn", "cost": "cross_entropy"}}, "impossible_spec", "for classes"),
        ({"spec": {"type": "fnnrw", "subsets": 201}}, "impossible_spec", "200 rows"),
        ({"spec": {"type": "bpnn", "layers": [{"units": 9000}] * 2}}, "model_too_large", "256 MB"),
    ],
)
def test_what_can_be_known_to_fail_is_refused(options, code, cause):
    with pytest.raises(InvalidInputError) as refusal:
        planned(SOURCE, **{"target": "amount"} | options)
    assert refusal.value.code == code
    assert cause in refusal.value.message


@pytest.mark.parametrize(
    ("values", "classes", "warnings"),
    [
        ([0, 1], (0, 1), []),
        ([0.5, 2.5], (0.5, 2.5), []),
        ([10, 2, 1], (1, 2, 10), ["numbers_as_classes"]),
        (["b", "a", "NA"], ("NA", "a", "b"), []),
        ([*"123456", "B-7"], (*"123456", "B-7"), ["numbers_as_classes"]),
        ([0.5, 1, 2], None, []),
        (list(range(21)), None, []),
    ],
)
def test_the_task_follows_the_target_and_labels_keep_their_type(values, classes, warnings):
    plan = planned(table(x=RNG.random(10 * len(values)), y=values * 10), target="y")
    assert repr(plan.goal.classes) == repr(classes)
    assert codes(plan) == warnings


def test_useless_columns_are_left_out_each_with_its_reason():
    source = table(
        x=RNG.random(ROWS),
        salary=RNG.choice(10**6, ROWS, replace=False),  # all different, and no identifier
        paid=RNG.choice(10**6, ROWS, replace=False),
        sometimes=[1, None] * (ROWS // 2),
        year=np.arange(ROWS) + 1820,
        counter=np.arange(1, ROWS + 1),
        customer_id=RNG.choice(10**6, ROWS, replace=False),
        ticket=np.arange(ROWS) + 100_000,
        code=[f"c{n}" for n in range(ROWS)],
        remark=[f"called them about order {n}" for n in range(ROWS)],
        flat=["same"] * ROWS,
        empty=[None] * ROWS,
        y=RNG.random(ROWS),
    )
    plan = planned(source, target="y")
    assert plan.options.features == ["x", "salary", "paid", "sometimes", "year"]
    assert codes(plan) == 4 * ["identifier_column"] + ["free_text_column"] + 2 * ["constant_column"]
    assert planned(source, target="y", features=["counter"]).options.features == ["counter"]


def test_a_counter_alone_is_the_x_of_a_curve():
    plan = planned(table(x=np.arange(100), y=np.sin(np.arange(100) / 9)), target="y")
    assert (plan.options.features, plan.warnings) == (["x"], [])


def test_rows_without_a_target_are_left_out_and_counted():
    source = table(x=RNG.random(100), y=["a", "b", "a", None] * 25)
    [warning] = planned(source, target="y").warnings
    assert "25 of 100 rows" in warning.message
    result = fit(source, target="y", spec=QUICK_FNNRW)
    assert result.rows_used == result.metrics.validation.row_count == 75


def test_the_rarer_class_is_positive():
    source = table(x=RNG.random(90), y=["a", "b", "b"] * 30)
    assert planned(source, target="y").options.positive_class == "a"


def test_test_labels_that_all_differ_are_refused_with_the_map_that_mends_them():
    x = RNG.random(100)
    training = table(x=x, y=np.where(x > 0.5, ">50K", "<=50K"))
    test = table(x=x, y=np.where(x > 0.5, ">50K.", "<=50K."))
    with pytest.raises(InvalidInputError) as refusal:
        fit(training, test, target="y")
    assert '"label_map": {"<=50K.": "<=50K", ">50K.": ">50K"}' in refusal.value.message
    label_map = {"<=50K.": "<=50K", ">50K.": ">50K"}
    result = fit(training, test, target="y", label_map=label_map, spec=QUICK_FNNRW)
    assert result.metrics.test.accuracy > 0.9


def test_a_few_unknown_test_labels_are_reported_and_not_scored():
    training = table(x=[0.1, 0.9] * 20, y=["a", "b"] * 20)
    test = table(x=[0.1, 0.9, 0.5, 0.5], y=["a", "b", "c", None])
    result = fit(training, test, target="y", spec=QUICK_FNNRW)
    assert (result.metrics.test.row_count, result.metrics.test.accuracy) == (2, 1)
    assert {"unknown_labels", "test_rows_without_target"} <= set(codes(result))


def test_a_rename_of_a_label_that_no_row_has_is_refused():
    with pytest.raises(InvalidInputError, match="Did you mean 'low'"):
        fit(SOURCE, target="kind", label_map={"high": 1, "Low": 0})
