import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from crohnlab import api


def write_frames(root, names):
    """Noise, which differs from one name to the next."""
    for name in names:
        rng = np.random.default_rng(zlib.crc32(str(name).encode()))
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(30, 255, (32, 32, 3), np.uint8)).save(root / name, "PNG")


@pytest.fixture(scope="session")
def frames():
    return write_frames


@pytest.fixture
def cohort():
    """Twelve patients with four frames each."""
    return pd.DataFrame(
        {
            "image": [f"i/{row:03}.png" for row in range(48)],
            "label": ["normal", "ulcer"] * 24,
            "patient": [f"P{row // 4}" for row in range(48)],
        }
    )


@pytest.fixture
def root(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def audit(root, tmp_path):
    """Audit `root`, after saving any table as its manifest. The result has the `splits` too."""

    def run_audit(*settings, table=None, **options):
        if table is not None:
            table.to_csv(root / "manifest.csv", index=False)
        out = tmp_path / "splits.csv"
        result = api.audit("demo", f"data.root={root}", *settings, out=out, **options)
        result.splits = pd.read_csv(out, dtype=str, keep_default_na=False)
        result.counts = {name: entry["frames"] for name, entry in result["classes"].items()}
        return result

    return run_audit
