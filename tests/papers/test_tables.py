import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from statsmodels.stats.inter_rater import fleiss_kappa

from crohnlab.papers.catalogue import TABLES

ROOT = Path(__file__).parents[2]


def make(*words):
    command = ["make", "--no-print-directory", "--old-file=install", "-C", ROOT, *words]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.mark.parametrize("name", TABLES)
def test_every_target_at_its_small_setting(cli, study, out, name):
    """The target's own command, run in this process to spare a start-up for each."""
    assert f"table-{name}" in make("help").stdout
    variables = [f"DATA={study}", f"GENERIC={study}", f"OUT={out}", "SMALL=1"]
    printed = make("--just-print", f"table-{name}", *variables).stdout.replace("\\\n", " ")
    found = cli(*shlex.split(printed.split("-m crohnlab")[-1]))
    for kind in ("md", "csv", "tex"):
        assert "(synthetic data, small setting)" in (out / f"table-{name}.{kind}").read_text()
    table = pd.read_csv(out / f"table-{name}.csv")
    assert any("(quoted)" in column for column in table) and any(
        " low" in column for column in table
    )
    rows = found["rows"][-2:] if name == "reactive-bias" else found["rows"]
    assert "not available" not in str(rows)


def test_a_target_through_make_itself(tmp_path):
    assert "Give DATA=" in make("table-1.4", f"OUT={tmp_path}").stdout
    assert make("table-1.4", "SMALL=1", f"OUT={tmp_path}").returncode == 0
    assert "synthetic" in (tmp_path / "table-1.4.md").read_text()


def test_what_the_data_lacks_is_said_and_never_filled_in(cli, own_study, tmp_path):
    for name in ("readings.csv", "SYNTHETIC.json"):
        (own_study / name).unlink()
    (own_study / "gaze").rename(tmp_path / "gaze")
    manifest = pd.read_csv(own_study / "manifest.csv")
    manifest.assign(phase3=manifest["label"]).to_csv(own_study / "manifest.csv", index=False)
    words = ["--data", own_study, "--small", "--out", tmp_path / "table"]
    found = cli("table", "1.5", *words)
    assert [row["Accuracy, %"] == "not available" for row in found["rows"]] == [
        True,
        True,
        False,
        False,
    ]
    assert found["rows"][3]["Accuracy, % (quoted)"] == 94.58 and "no phase1 labels" in found["note"]
    for name, lacking in (("1.4", "no readings"), ("4.3", "no gaze study")):
        found = cli("table", name, *words)
        assert lacking in found["note"] and all(
            "not available" in row.values() for row in found["rows"]
        )
    assert "Did you mean" in cli.error("table", "1.55", *words)
    (own_study / "readings.csv").write_text("image,reader\n1,a\n")
    assert "readings.csv" in cli.error("table", "1.6", *words)


def test_the_tables_hold_the_figures_that_their_sources_give(cli, study, out):
    """Worked out again from the runs' own files, with pandas and statsmodels alone."""

    def table(name):
        words = ["--data", study, "--small", "--out", out / f"table-{name}"]
        return pd.DataFrame(cli("table", name, *words)["rows"])

    readings = pd.read_csv(study / "readings.csv", keep_default_na=False).query("phase == 2")
    votes = pd.crosstab(readings["image"], readings["label"])
    finest = table("1.4").set_index("Coding").loc["all classes"]
    assert finest["Fleiss kappa"] == pytest.approx(fleiss_kappa(votes))
    assert finest["Concordant, %"] == pytest.approx(100 * ((votes > 0).sum(axis=1) == 1).mean())

    by_version = table("1.5").set_index("Labels")
    for version in by_version.index:
        runs = out.glob(f"table-runs/*/table-1.5/version={version}/**/metrics.json")
        frames = pd.concat(pd.read_csv(path.with_name("predictions.csv")) for path in runs)
        flagged = frames.filter(like="p_").idxmax(axis=1) != "p_N"  # the thesis's rule
        lesion = frames["label"] != "N"
        row = by_version.loc[version]
        assert row["Accuracy, %"] == pytest.approx(100 * (flagged == lesion).mean())
        assert row["Sensitivity, %"] == pytest.approx(100 * flagged[lesion].mean())
        assert row["Specificity, %"] == pytest.approx(100 * (1 - flagged[~lesion].mean()))

    by_method = table("4.3").set_index("Method")
    (maps,) = out.glob("table-runs/*/table-3.11/network=VGG19/gaze-maps/VGG19")
    cli(
        "gaze",
        "score",
        study / "gaze",
        "--maps",
        maps,
        "--metrics",
        "nss",
        "--out",
        out / "nss.csv",
    )
    scores = pd.read_csv(out / "nss.csv").query("source == 'gradients'")
    assert by_method.loc["Gradients", "VGG19"] == pytest.approx(scores["nss"].mean(), abs=1e-4)
