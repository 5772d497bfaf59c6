"""Checking a data set, and generating one."""

from dataclasses import asdict

from crohnlab.api.arguments import Location, as_path
from crohnlab.api.result import Result
from crohnlab.errors import counted


def audit(
    config: Location,
    *overrides: str,
    out: Location | None = None,
    tables_only: bool = False,
    overwrite: bool = False,
) -> Result:
    """Check a recipe's data and folds for leaks, with no training.

    Args:
        config: A YAML file, or the name of a shipped recipe.
        overrides: Settings such as `data.root=PATH`.
        out: Where to write the splits. A page with the closest pairs goes beside them.
        tables_only: Open no image.
        overwrite: Replace files that `audit` did not write.

    Returns:
        The `verdict`, which is "leak", "no leak between known patients" or "cannot tell", with the
        `leaks` in words, the `frames` used and those `excluded`.

    Example:
        >>> audit("quick", "data.root=study")["verdict"]
        'no leak between known patients'
    """
    from crohnlab.config.loading import load_recipe, resolve

    data = resolve(load_recipe(str(config), overrides).config).data

    from crohnlab.data.audit import audit_data
    from crohnlab.data.audit_report import audit_blocks, audit_to_files

    if out is None:
        findings = audit_data(data, tables_only)
        return Result(findings, audit_blocks(findings, offer_pictures=True))
    findings, written = audit_to_files(data, as_path(out), tables_only, overwrite)
    return Result(findings, audit_blocks(findings), written)


def synthesize(
    folder: Location,
    *,
    patients: int = 20,
    frames: int = 40,
    size: int = 128,
    seed: int = 0,
    stimuli: int = 40,
    observers: int = 8,
    fine_lesions: bool = False,
    spurious_cue: bool = False,
    exam: int | None = None,
    cohort: int = 0,
) -> Result:
    """Generate a synthetic study whose truth is known.

    Args:
        folder: A new or empty folder.
        patients: How many patients there are.
        frames: How many frames each patient has.
        size: The side of a frame, in pixels.
        seed: Another seed gives another study.
        stimuli: How many images the gaze study has.
        observers: How many experts it has, with as many novices.
        fine_lesions: Draw lesions that show only close up, for the glimpse agent.
        spurious_cue: Colour the corners of every lesion frame blue, except in official fold 1.
        exam: Also write a video of this many frames.
        cohort: Also write this many short exams, with a list of their lesions.

    Example:
        >>> synthesize("study", patients=10, frames=20)["images"]
        200
    """
    from crohnlab.synthetic import study

    path = as_path(folder)
    settings = study.StudySettings(
        patients, frames, size, seed, stimuli, observers, fine_lesions, spurious_cue
    )
    images = len(study.synthesize(path, settings, exam, cohort))
    content = {"folder": path, "synthetic": True, "images": images, **asdict(settings)}
    made = f"{counted(images, 'synthetic frame')} of {counted(patients, 'patient')}."
    return Result(content, [made], [path])
