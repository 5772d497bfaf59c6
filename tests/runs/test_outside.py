"""Outside data as it comes: its own column names, its own spelling of ids, or a DataFrame."""

import numpy as np
import pandas as pd
import pytest

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.runs import Run, TableOptions
from crohnlab.runs.outside import prepare_outside


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    from crohnlab.cli.main import main

    folder = tmp_path_factory.mktemp("other")
    options = ["--patients", "6", "--frames", "5", "--size", "64", "--seed", "1", "--stimuli", "0"]
    assert main(["synthesize", str(folder), *options]) == 0
    return folder


@pytest.fixture
def table(other):
    manifest = pd.read_csv(other / "manifest.csv", dtype=str)
    return manifest[["image", "label", "patient"]]


def test_undeclared_ids_stop_outside_data_too(cli, run, other, table, tmp_path):
    table.loc[:4, "patient"] = "synthetic0-p1"  # the run's p001
    renamed = table.rename(columns={"patient": "Case No", "label": "finding"})
    renamed.to_csv(path := tmp_path / "cases.csv", index=False)
    command = ("evaluate", run, "--data", other, "--labels", path, "--columns", "label=finding")
    assert "--columns 'patient=Case No'" in cli.error(*command)
    result = cli(*command, "patient=Case No", "--per", "patient")
    assert (result["n"], result["per_patient"]["n"]) == (25, 5)
    assert result["overlap"]["same patient"] == table["image"][:5].tolist()
    unlinked = TableOptions(renamed, {"label": "finding"}, no_ids=True)
    assert len(prepare_outside(Run(run), other, {}, unlinked).paths) == 30


def test_a_data_frame_of_paths_is_outside_data(run, other, table):
    given = table.assign(image=[str(other / name) for name in table["image"]])
    np.testing.assert_equal(*(api.evaluate(run, data=data)["binary"] for data in (given, other)))
    with pytest.raises(UserError, match="does not exist"):
        api.evaluate(run, data=other / "missing.csv")
