"""The `stability` and `sanity` verbs: each picks a run's frames, checks its maps, and reports.

torch is imported only once the frames are known to be good, so that a mistake is refused quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from crohnlab.errors import UserError, check_range, counted
from crohnlab.files.formats import write_versioned
from crohnlab.reporting.document import Section, Table
from crohnlab.reporting.html import write_html
from crohnlab.reporting.text import write_tables
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.predictions import SYNTHETIC_NOTE
from crohnlab.runs.run import Run
from crohnlab.saliency.check_results import MethodCheck, Sanity, Stability
from crohnlab.saliency.checks_report import (
    SANITY_TERMS,
    advice,
    erasing_figures,
    sanity_table,
    stability_table,
)
from crohnlab.saliency.options import MapOptions
from crohnlab.saliency.unseen_frames import (
    OutsideSet,
    balanced_sample,
    frames_no_fold_saw,
    own_frames,
)
from crohnlab.tracking.wandb_runs import log_analysis

if TYPE_CHECKING:
    from crohnlab.models.classifier import Classifier

MOST_FRAMES = 1_000_000
# Gives a fold's twin that trained on permuted labels, and the share of them that it learned.
ControlTrainer = Callable[[Run, FoldFolder, MapOptions], tuple["Classifier", float]]


@dataclass(frozen=True)
class CheckReport:
    """A check's result, with its table and the files that hold it."""

    result: Stability | Sanity
    table: Table
    written: list[Path]


def check_stability(
    run: Run,
    options: MapOptions,
    most_frames: int,
    data: OutsideSet | None = None,
    images: list[Path] | None = None,
) -> CheckReport:
    """Compare the folds' maps of outside frames or the holdout, and write `stability.*`."""
    check_range("--frames", most_frames, 1, MOST_FRAMES)
    folds = run.finished_folds()
    frames, notes = frames_no_fold_saw(run, data, images)
    if len(folds) < 2:
        raise UserError("Stability compares folds, and only one is finished. Train another.")

    from crohnlab.saliency.stability import measure_stability

    rows = measure_stability(run, balanced_sample(frames, most_frames, run.classes), options)
    result = Stability(len(folds), options.target, rows, notes)
    table = stability_table(result, _shown_notes(run, notes))
    write_versioned(run.path / "stability.json", result)
    log_analysis(run.path, "stability", [table])
    return CheckReport(result, table, write_tables(run.path / "stability", [table]))


def check_sanity(
    run: Run,
    options: MapOptions,
    most_frames: int,
    fold: int | None = None,
    train_control: ControlTrainer | None = None,
) -> CheckReport:
    """Check each method on one fold's test lesions, and write `sanity.*`.

    Without `train_control`, the check on permuted labels is left out.
    """
    check_range("--frames", most_frames, 1, MOST_FRAMES)
    folder = run.chosen_folds(fold)[0]
    frames = _test_lesions(run, folder.number, most_frames)
    groups = counted(frames["group"].nunique(), "group")
    notes = [f"This uses {counted(len(frames), 'frame')} of fold {folder.number}, in {groups}."]

    from crohnlab.models.classifier import load_classifier
    from crohnlab.models.hardware import choose_device
    from crohnlab.saliency.sanity import SanityChecks

    network = load_classifier(folder.model, options.trust_code).to(choose_device(options.device))
    checks = SanityChecks(network, run.record.negative, options)
    if train_control:
        control, learned = train_control(run, folder, options)
        checks.add_control("permuted_labels", control)
        notes.append(f"The control learned {learned:.0%} of its permuted training labels.")
    rows = checks.run(frames)
    result = Sanity(folder.number, len(frames), rows, _trusted(rows), notes)
    table, page = sanity_table(result, _shown_notes(run, notes)), run.path / "sanity.html"
    write_versioned(run.sanity, result)
    log_analysis(run.path, "sanity", [table])
    sections = [Section("Results", [table, *erasing_figures(result)])]
    write_html(page, "Saliency checks", sections, advice(result), terms=SANITY_TERMS)
    return CheckReport(result, table, [*write_tables(run.path / "sanity", [table]), page])


def _test_lesions(run: Run, fold: int, most: int) -> pd.DataFrame:
    frames = own_frames(run, fold)
    lesions = frames[frames["label"] != run.record.negative]
    if lesions.empty:
        raise UserError(f"Fold {fold} has no lesion among its test frames. Use another --fold.")
    return lesions.sample(frac=1, random_state=0).head(most)


def _trusted(rows: list[MethodCheck]) -> list[str]:
    passing = [row for row in rows if row.failed == []]
    return [row.method for row in sorted(passing, key=lambda row: -row.gain_over_random.value)]


def _shown_notes(run: Run, notes: list[str]) -> list[str]:
    is_unsaid = run.record.synthetic and SYNTHETIC_NOTE not in notes
    return [*notes, SYNTHETIC_NOTE] if is_unsaid else notes
