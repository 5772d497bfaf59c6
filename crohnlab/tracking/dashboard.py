"""The W&B workspace, as code. Each key here is one that `fit` or an analysis logs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from crohnlab.errors import UserError
from crohnlab.tracking.wandb_runs import import_wandb

TEST_METRICS = ("accuracy", "sensitivity", "specificity", "f1", "auroc")
CURVES = ("train_loss", "val_loss", "train_accuracy", "val_accuracy")
AGENT = ("reward", "baseline_error", "policy_spread", "zoom")
GAZE = ("nss", "cc")
TABLES = ("table/table1", "stability/table1", "sanity/table1", "complexity/table1")


def workspace(entity: str, project: str, saliency_methods: Iterable[str] = ()) -> Any:
    """crohnlab's panels as a `wandb_workspaces` workspace, which has not been saved."""
    import_wandb()
    from wandb_workspaces import workspaces
    from wandb_workspaces.reports import v2 as panels

    def over_epochs(key: str) -> Any:
        return panels.LinePlot(title=key, x="epoch", y=[key])

    def by_version(key: str) -> Any:
        grouping: dict[str, Any] = {"groupby_aggfunc": "mean", "groupby_rangefunc": "minmax"}
        return panels.BarPlot(
            title=key, metrics=[key], groupby=panels.Config("version"), **grouping
        )

    def table(key: str) -> Any:
        return panels.WeavePanelSummaryTable(table_name=key)

    sections = {
        "Label versions": [by_version(f"test/binary/{name}") for name in TEST_METRICS],
        "Fold curves": [*map(over_epochs, CURVES), table("test/confusion")],
        "Maps over the epochs (with wandb.images=true)": [
            panels.MediaBrowser(media_keys=[f"maps/{method}"]) for method in saliency_methods
        ],
        "The glimpse agent": [*map(over_epochs, AGENT)],
        "Agreement with gaze": [
            *(panels.BarPlot(title=name.upper(), metrics=[f"gaze/{name}"]) for name in GAZE),
            table("gaze/table1"),
        ],
        "Analyses": [*map(table, TABLES)],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="crohnlab",
        sections=[
            workspaces.Section(name=name, panels=contents, is_open=True)
            for name, contents in sections.items()
        ],
    )


@dataclass(frozen=True)
class Dashboard:
    """The number of panels in each section, and the workspace's address once it is saved."""

    sections: dict[str, int]
    url: str | None


def save_dashboard(
    entity: str, project: str, saliency_methods: Iterable[str], dry_run: bool
) -> Dashboard:
    """Save the workspace in a W&B project, or with `dry_run` only describe it."""
    if not dry_run:  # this is itself the request to go online
        os.environ.setdefault("WANDB_MODE", "online")
    view = workspace(entity, project, saliency_methods)
    try:
        url = None if dry_run else view.save().url
    except Exception as error:  # W&B's failures have no common type
        raise UserError(
            f"W&B did not save the workspace: {error}. Run `wandb login`, and sync a run to the "
            "project first."
        ) from error
    return Dashboard({section.name: len(section.panels) for section in view.sections}, url)
