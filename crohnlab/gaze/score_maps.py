"""Scores given maps against a study: `gaze score`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crohnlab.files.outputs import own_outputs
from crohnlab.files.plain import to_plain
from crohnlab.files.sheets import write_csv
from crohnlab.gaze.account import Account, account_for
from crohnlab.gaze.choices import GAZE_METRICS, check_choice
from crohnlab.gaze.labels import image_labels, observer_groups
from crohnlab.gaze.map_sources import find_maps
from crohnlab.gaze.scores import Scores
from crohnlab.gaze.scoring import score_study
from crohnlab.gaze.study import Study
from crohnlab.reporting.document import Block, Notes, Table, number


@dataclass(frozen=True)
class ScoreSummary:
    """What `gaze score` prints. `means` has `source`, `group`, and a column for each metric."""

    synthetic: bool
    means: pd.DataFrame
    account: Account

    def as_stored(self) -> dict[str, object]:
        means = self.means.to_dict("records")
        return {"synthetic": self.synthetic, "means": means, **to_plain(self.account)}

    def blocks(self) -> list[Block]:
        """The table of means, and the notes on what it leaves out."""
        rows = [[name, group, *map(number, means)] for name, group, *means in self.means.to_numpy()]
        trials = "synthetic trials" if self.synthetic else "trials"
        header = ["Source", "Group", *self.means.columns[2:]]
        return [
            Table(f"Means over {self.account.trials:,} {trials}", header, rows),
            Notes(self.account.sentences()),
        ]


def score_folders(
    study: Study,
    folders: Sequence[Path],
    metrics: Sequence[str] = GAZE_METRICS,
    count_own_vote: bool = False,
) -> Scores:
    """Score the maps in runs, in what `explain` wrote, or in folders of arrays or pictures.

    Example:
        >>> scores = score_folders(read_study("study"), [Path("runs/quick")], ["nss"])
        >>> scores.mean("gradients", "nss"), scores.mean("centre", "nss")
    """
    for metric in metrics:
        check_choice("--metrics", metric, GAZE_METRICS)
    groups, labels = observer_groups(study, count_own_vote), image_labels(study)
    return score_study(study, find_maps(folders, study), groups, labels, metrics)


def write_scores(
    study: Study,
    folders: Sequence[Path],
    out: Path,
    metrics: Sequence[str],
    count_own_vote: bool,
    overwrite: bool,
) -> ScoreSummary:
    """Score the maps in `folders`, and write a row for each observer, image and source."""
    with own_outputs("gaze score", [out], overwrite, study.own_files()):
        scores = score_folders(study, folders, metrics, count_own_vote)
        table = scores.table()
        write_csv(out, table.round(6))
    means = table.groupby(["source", "group"], sort=False)[list(scores.of_series)].mean()
    return ScoreSummary(study.synthetic, means.reset_index(), account_for(scores))
