"""Scoring saved predictions."""

from typing import TYPE_CHECKING, Any

from crohnlab.api.arguments import Location, as_path

if TYPE_CHECKING:
    pass

__all__: list[str] = ["evaluate"]


def evaluate(
    run_or_table: Location, against: Location | None = None, negative: str | None = None
) -> dict[str, Any]:
    """Metrics with intervals, and with `against` a paired comparison."""
    from crohnlab.runs.comparison import compare
    from crohnlab.runs.metrics import saved_metrics
    from crohnlab.runs.predictions import load_predictions

    metrics = saved_metrics(tested := load_predictions(as_path(run_or_table), negative))
    if against is not None:
        metrics["comparison"] = compare([tested], [load_predictions(as_path(against), negative)])
    return metrics
