"""The peers at their default settings, each fitted on one thread and timed in CPU seconds."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import lightgbm
import pandas as pd
from sklearn import compose, impute, metrics, neural_network, pipeline, preprocessing
from threadpoolctl import threadpool_limits

from benchmarks.scores import Score
from benchmarks.tables import Split


def _text_columns(split: Split) -> list[str]:
    return list(split.inputs(split.train).select_dtypes(exclude="number"))


def plain_encoder(split: Split) -> compose.ColumnTransformer:
    """Imputed, scaled and one-hot inputs, as scikit-learn's users prepare them."""
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
    )
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return compose.make_column_transformer((one_hot, _text_columns(split)), remainder=numbers)


def _score(estimator: Any, split: Split, prepare: Callable[[pd.DataFrame], pd.DataFrame]) -> Score:
    train, test = (prepare(split.inputs(rows)) for rows in (split.train, split.test))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        started = time.process_time()
        estimator.fit(train, split.train[split.target].to_numpy())
        seconds = time.process_time() - started
        log_loss = None
        if split.classify:
            log_loss = metrics.log_loss(
                split.test[split.target], estimator.predict_proba(test), labels=estimator.classes_
            )
        return Score(split.error(estimator.predict(test)), seconds, log_loss)


def _as_categories(split: Split, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.copy()
    for name in _text_columns(split):
        known = split.train[name].dropna().unique()
        rows[name] = pd.Categorical(rows[name].where(rows[name].isin(known)), known)
    return rows.set_axis([f"x{index}" for index in range(rows.shape[1])], axis=1)


def scikit_learn(split: Split, seed: int) -> Score:
    network: Any = neural_network.MLPClassifier(random_state=seed)
    if not split.classify:
        network = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(random_state=seed),
            transformer=preprocessing.StandardScaler(),
        )
    return _score(pipeline.make_pipeline(plain_encoder(split), network), split, lambda rows: rows)


def light_gbm(split: Split, seed: int) -> Score:
    kind = lightgbm.LGBMClassifier if split.classify else lightgbm.LGBMRegressor
    trees = kind(random_state=seed, n_jobs=1, verbose=-1)
    return _score(trees, split, lambda rows: _as_categories(split, rows))


def real_mlp(split: Split, seed: int) -> Score:
    import pytabkit  # takes seconds to import, and only this peer needs it

    kind = pytabkit.RealMLP_TD_Classifier if split.classify else pytabkit.RealMLP_TD_Regressor
    medians = split.inputs(split.train).median(numeric_only=True)  # it refuses missing numbers
    network = kind(random_state=seed, n_threads=1, device="cpu", verbosity=0)
    return _score(network, split, lambda rows: _as_categories(split, rows.fillna(medians)))


PEERS = {"realmlp": real_mlp, "scikit-learn": scikit_learn, "lightgbm": light_gbm}
