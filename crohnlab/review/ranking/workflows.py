"""What the `ranking` verbs do."""

from collections.abc import Sequence
from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import write_csv
from crohnlab.review.ranking.pictures import pictures_to_rank
from crohnlab.review.ranking.preferences import Preferences, preferences
from crohnlab.review.ranking.store import MapRanking
from crohnlab.review.readers import tidy_name
from crohnlab.review.ready_app import Address, ReadyApp, open_port


def prepare_ranking(
    folder: Path,
    maps: Path | None,
    images: Sequence[Path],
    readers: Sequence[str],
    revoke: Sequence[str],
    address: Address,
) -> ReadyApp:
    """Make the study if it is new, enrol its readers, and take the port."""
    study, notes = MapRanking(folder), []
    if not study.exists():
        if not (maps and images and readers):
            raise UserError(f"{folder} is a new study. Give it --maps, --images and --readers.")
        study.create(pictures_to_rank(maps, images))
    elif maps or images:
        notes.append(f"{folder} keeps the pictures that it has. For other maps, use a new folder.")
    revoked = {ranker.name.casefold() for ranker in study.rankers() if ranker.secret is None}
    notes += [
        f"{name} was revoked, and gets no new link."
        for name in map(tidy_name, readers)
        if name.casefold() in revoked
    ]
    study.enrol(readers, revoke)
    return open_port(study, study.links(), notes, {"study": folder}, address, bool(revoke))


def ranking_preferences(folder: Path, out: Path | None, overwrite: bool) -> Preferences:
    """Analyse the rankings so far, and with `out` write them as a table."""
    study = MapRanking(folder)
    if not study.exists() or (table := study.table()).empty:
        raise UserError(f"{folder} has no rankings yet. Collect them with `ranking serve`.")
    if out:
        with own_outputs("ranking results", [out], overwrite, [study.path]):
            write_csv(out, table)
    return preferences(table)
