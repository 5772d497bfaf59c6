"""NSS and CC at the thesis's size, beside separable heat maps and one matrix product an image.

The study is synthetic, with images of 640 px, 22 observers and 120 maps an image. To spare the
disk, the images share their 120 map files through links. Both sides read every file for every
image, write a table, and are timed from start to exit.

Usage: gaze.py [IMAGES]. The thesis has 250.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import crohnlab, python, report, report_ratio
from scipy.ndimage import gaussian_filter1d

OBSERVERS, MAPS, SIZE, SIGMA = 22, 120, 640, 38.15
KEYS = ["image", "source", "observer"]


def write_study(folder: Path, images: int) -> None:
    rng = np.random.default_rng(0)
    rows = [
        (observer, image, *rng.uniform(0, SIZE, 2))
        for observer in range(OBSERVERS)
        for image in range(images)
        for _ in range(6)
    ]
    fixations = pd.DataFrame(rows, columns=["observer", "image", "x", "y"])
    fixations.to_csv(folder / "fixations.csv", index=False)
    pd.DataFrame({"image": range(images), "width": SIZE, "height": SIZE}).to_csv(
        folder / "images.csv", index=False
    )
    (folder / "study.yaml").write_text(f"pixels_per_degree: {SIGMA}")


def write_maps(folder: Path, images: int, size: int) -> None:
    for number in range(MAPS):
        (own := folder / f"map{number}").mkdir(parents=True)
        np.save(own / "0.npy", np.random.default_rng(number).random((size, size), np.float32))
        for image in range(1, images):
            (own / f"{image}.npy").hardlink_to(own / "0.npy")


def plain(folder: Path) -> None:
    blur = gaussian_filter1d(np.eye(SIZE, dtype=np.float32), SIGMA, axis=0, mode="constant")
    sources = [f"map{number}" for number in range(MAPS)]
    maps, heat = (np.empty((count, SIZE * SIZE), np.float32) for count in (MAPS, OBSERVERS))
    tables = []
    for image, rows in pd.read_csv(folder / "fixations.csv").groupby("image"):
        for row, source in zip(maps, sources, strict=True):
            saliency = np.load(folder / f"maps{SIZE}/{source}/{image}.npy", mmap_mode="r").ravel()
            np.subtract(saliency, saliency.mean(), out=row)
        lengths, nss = np.sqrt(np.vecdot(maps, maps)), np.empty((MAPS, OBSERVERS))
        for observer, own in rows.groupby("observer"):
            y, x = np.unique(own[["y", "x"]].to_numpy(int), axis=0).T
            nss[:, observer] = maps[:, y * SIZE + x].mean(axis=1) * SIZE / lengths
            heat[observer] = (blur[:, y] @ blur[:, x].T).ravel()
        heat -= heat.mean(axis=1, keepdims=True)
        cc = maps @ heat.T / np.outer(lengths, np.sqrt(np.vecdot(heat, heat)))
        index = pd.MultiIndex.from_product([[image], sources, range(OBSERVERS)], names=KEYS)
        tables.append(pd.DataFrame({"nss": nss.ravel(), "cc": cc.ravel()}, index))
    pd.concat(tables).to_csv(folder / "plain.csv")


def main(folder: Path, images: int) -> None:
    write_study(folder, images)
    runs = {}
    for size in (64, SIZE):
        write_maps(maps := folder / f"maps{size}", images, size)
        options = ["--maps", maps, "--metrics", "nss", "cc", "--out", folder / "ours.csv"]
        runs[size] = crohnlab("gaze", "score", folder, *options)
    baseline = python(__file__, "--plain", folder)
    expected, found = (pd.read_csv(folder / f"{n}.csv", index_col=KEYS) for n in ("plain", "ours"))
    np.testing.assert_allclose(found.loc[expected.index, ["nss", "cc"]], expected, atol=1e-3)
    name = f"NSS and CC, {images} images, maps of 640 px"
    report_ratio(name, baseline.seconds, runs[SIZE].seconds, 2)
    report("  peak memory", f"{runs[SIZE].gigabytes:.2f} GB", "2 GB", runs[SIZE].gigabytes < 2)
    report("  maps of 64 px, as a run stores them", runs[64])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--plain"]:
        plain(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 40)
