from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from crohnlab import api


class Importing:
    """Imports files from text. The screen has 400 pixels a side, and each stimulus has 100."""

    def __call__(self, files, **options):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        usual = {"screen": (400, 400), "pixels_per_degree": 20, "stimuli": "stimuli"}
        self.result = api.gaze_import(list(files), "study", **usual | options)
        self.counts = self.result["observers"][0]
        self.text = " ".join(str(self.result).split())
        return self.points("image")

    def points(self, by):
        table = pd.read_csv("study/fixations.csv")
        return {name: [*zip(rows.x, rows.y, strict=True)] for name, rows in table.groupby(by)}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stimuli").mkdir()
    for name in "abc":
        Image.new("RGB", (100, 100)).save(f"stimuli/{name}.png")
    return Importing()
