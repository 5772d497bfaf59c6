"""What a gaze study's scores leave out, in words."""

from typing import Any

from crohnlab.saliency.methods import METHODS

BASELINES = {
    "centre": "Centre blob",
    "peers": "Own group's gaze",
    "other-group": "Other group's gaze",
}


def title(source: str) -> str:
    network, _, method = source.rpartition("/")
    name = METHODS[method].title if method in METHODS else BASELINES.get(source, method)
    return f"{name} ({network})" if network else name


def account_notes(account: dict[str, Any]) -> list[str]:
    counts = {
        "trials are missing, or have no fixation inside the image": account["missing_trials"],
        "points outside their image are dropped": account["points_outside"],
        "points with no position are dropped": account["points_lost"],
        "trials have no peers score: nobody else in the observer's group saw the image, as with a "
        "group of one": account["trials_without_peers"],
        "images have no label, or a tied vote": account.get("unlabelled_images"),
    }
    for source, row in account["sources"].items():
        counts |= {
            f"of {row['maps']:,} maps of {title(source)} are constant, and have no score": row[
                "constant_maps"
            ],
            f"images have no map of {title(source)}": row["images_without_map"],
            f"maps of {title(source)} are left out, as their fold trained on the image": row[
                "trained_on"
            ],
        }
    return [f"{number:,} {what}." for what, number in counts.items() if number]
