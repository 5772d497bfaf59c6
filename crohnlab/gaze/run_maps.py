"""Makes maps of a study's stimuli with runs that kept none. Only making them needs torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.gaze.choices import FAST_METRICS
from crohnlab.gaze.map_sources import has_stored_maps
from crohnlab.gaze.score_maps import score_folders
from crohnlab.gaze.scores import Scores
from crohnlab.gaze.study import Study
from crohnlab.runs.run import Run
from crohnlab.saliency.explain import current_maps
from crohnlab.saliency.options import MapOptions


def score_runs(study: Study, runs: Mapping[str, Run], options: MapOptions | None = None) -> Scores:
    """Explain the study's stimuli with each run, and score the maps by NSS and CC.

    The maps are kept in each run's folder, under `gaze-maps`. They are made again only if the
    weights, the stimuli or the options have changed.

    Args:
        runs: The runs, by the names that their networks are to have in the scores.
        options: The saliency methods, the device, and whether the runs' code is trusted.

    Example:
        >>> scores = score_runs(read_study("study"), {"ResNet34": Run("runs/thesis")})
        >>> scores.means_by_network("nss")["ResNet34", "gradients"], rank_readers(scores)
    """
    if not study.stimuli:
        raise UserError(f"{study.folder} has no stimuli to explain. Import it with --stimuli.")
    folders = [
        current_maps(run, study.stimuli, run.path / "gaze-maps" / name, options).path
        for name, run in runs.items()
    ]
    return score_folders(study, folders, FAST_METRICS)


def with_maps(
    study: Study, folders: Sequence[Path], parent: Path, options: MapOptions
) -> list[Path]:
    """The folders, with each run that kept no maps of the stimuli explained below `parent`."""
    ready: list[Path] = []
    for folder in folders:
        run = Run(folder)
        if run.exists() and study.stimuli and not has_stored_maps(run, study):
            name = folder.resolve().name
            own = parent / (f"{name}-{len(ready) + 1}" if parent / name in ready else name)
            folder = current_maps(run, study.stimuli, own, options).path
        ready.append(folder)
    return ready
