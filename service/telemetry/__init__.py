"""What an operator sees: JSON logs and Prometheus metrics. Nothing is sent anywhere."""

from fitserve.service.telemetry.logs import about_run, log_as_json
from fitserve.service.telemetry.metrics import count_attempt, count_predictions

__all__ = ["about_run", "count_attempt", "count_predictions", "log_as_json"]
