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
    from crohnlab.runs.metrics import run_metrics
    from crohnlab.runs.predictions import load_predictions
    from crohnlab.runs.summary import summarise

    tested = load_predictions(as_path(run_or_table), negative)
    metrics = (run_metrics(tested.run, tested) if tested.run else summarise(tested)) | {}
    if against is not None:
        metrics["comparison"] = compare([tested], [load_predictions(as_path(against), negative)])
    return metrics
