"""What `fitserve train` prints of a run that succeeded."""

import shlex

from rich import box
from rich.table import Table

from fitserve.service.client.api import Api, Json
from fitserve.service.client.terminal import duration, inert, results

_SIDES = {
    "validation": "Held out",
    "test": "Test",
    "baseline": "Baseline",
    "train": "Training",
    "challenger": "Challenger",
    "incumbent": "Incumbent",
}
_METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1_macro": "Macro F1",
    "precision": "Precision",
    "recall": "Recall",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "row_count": "Rows",
}


def show(api: Api, run: Json, reference: str, url: str) -> None:
    request = run["request"]
    targets = [request["target"]] if isinstance(request["target"], str) else request["target"]
    results.print(f"\n{reference}", style="bold green", end=" ")
    how = f"{request['task']}, {request['spec']['type']}, {duration(run['fit_seconds'])}"
    results.print(inert(f"predicts {', '.join(targets)} ({how})"))
    results.print(_table(run["metrics"]))
    guess = "the mean" if request["task"] == "regression" else "the commonest class"
    if targets[1:]:
        results.print("Each figure is the mean over the targets.", style="dim")
    results.print(f"The baseline always guesses {guess}.\n", style="dim")
    command = ["fitserve", "predict", reference, "FILE"]
    if api.is_temporary:
        results.print(f"Predict:  {shlex.join(command)}")
        results.print(f"Or start `fitserve serve` and POST to {url}")
    else:
        results.print(f"Predict:  {shlex.join([*command, '--url', api.lasting_url])}")
        results.print(f"POST to:  {url}")
        results.print(f"Charts:   {api.lasting_url}/#/runs/{run['id']}")


def _table(metrics: Json) -> Table:
    sides = [side for side in _SIDES if metrics.get(side)]
    table = Table("", box=box.SIMPLE)
    for side in sides:
        style = "bold" if side == "validation" else ""
        table.add_column(_SIDES[side], justify="right", style=style)
    for metric, label in _METRICS.items():
        values = [metrics[side].get(metric) for side in sides]
        if any(value is not None for value in values):
            table.add_row(label, *(_figure(metric, value) for value in values))
    return table


def _figure(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if metric == "r2":
        value = round(value, 4) + 0.0  # the baseline's is all but zero, and may be -0.0
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
