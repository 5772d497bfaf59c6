"""NSS and CC at the thesis's size, beside a NumPy loop over pairs. The study is synthetic.

250 images of 640 px, 22 observers and 120 maps an image. To spare the disk, the images share
their 120 map files through links; both sides read every file for every image.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import crohnlab, report, report_ratio
from scipy.ndimage import gaussian_filter

IMAGES, OBSERVERS, MAPS, SIZE, SIGMA = 250, 22, 120, 640, 38.15
BASELINE_IMAGES = 1


def write_study(folder: Path) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    rows = [
        (o, i, *rng.uniform(0, SIZE, 2))
        for o in range(OBSERVERS)
        for i in range(IMAGES)
        for _ in range(6)
    ]
    fixations = pd.DataFrame(rows, columns=["observer", "image", "x", "y"])
    fixations.to_csv(folder / "fixations.csv", index=False)
    pd.DataFrame({"image": range(IMAGES), "width": SIZE, "height": SIZE}).to_csv(
        folder / "images.csv", index=False
    )
    (folder / "study.yaml").write_text(f"pixels_per_degree: {SIGMA}")
    return fixations


def write_maps(folder: Path, size: int) -> None:
    for number in range(MAPS):
        (own := folder / f"map{number}").mkdir(parents=True)
        np.save(own / "0.npy", np.random.default_rng(number).random((size, size), np.float32))
        for image in range(1, IMAGES):
            (own / f"{image}.npy").hardlink_to(own / "0.npy")


def plain(fixations: pd.DataFrame, maps: Path) -> list[tuple[float, float]]:
    """Each heat map is made once and each map read once; each pair is then scored."""
    scores = []
    for image in range(BASELINE_IMAGES):
        observers = []
        for _, rows in fixations[fixations["image"] == image].groupby("observer"):
            fixated = np.zeros((SIZE, SIZE), bool)
            fixated[rows["y"].astype(int), rows["x"].astype(int)] = True
            observers.append(
                (fixated, gaussian_filter(fixated.astype(np.float32), SIGMA, mode="constant"))
            )
        for number in range(MAPS):
            saliency = np.load(maps / f"map{number}/{image}.npy")
            for fixated, heat in observers:
                nss = (saliency[fixated].mean() - saliency.mean()) / saliency.std()
                scores.append((nss, np.corrcoef(saliency.ravel(), heat.ravel())[0, 1]))
    return scores


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fixations = write_study(folder)
        runs = {}
        for size in (64, SIZE):
            write_maps(maps := folder / f"maps{size}", size)
            runs[size] = crohnlab(
                "gaze",
                "score",
                folder,
                "--maps",
                maps,
                "--metrics",
                "nss",
                "cc",
                "--out",
                folder / "s.csv",
            )
        started = time.perf_counter()
        expected = plain(fixations, maps)
        baseline = (time.perf_counter() - started) * IMAGES / BASELINE_IMAGES
        found = pd.read_csv(folder / "s.csv").query(
            "observer == 0 and image == 0 and source == 'map0'"
        )
        np.testing.assert_allclose(found[["nss", "cc"]].iloc[0], expected[0], atol=1e-4)
        report_ratio("gaze score, maps of 640 px", baseline, runs[SIZE].seconds, 50)
        report("  peak memory", f"{runs[SIZE].gigabytes:.2f} GB", "2 GB", runs[SIZE].gigabytes < 2)
        report("gaze score, maps of 64 px as a run stores them", runs[64])
