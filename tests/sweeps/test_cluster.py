import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pandas as pd
import pytest
import yaml
from slurm_cluster import PROGRAMS, slurm, wait_for

from crohnlab.sweeps.grid import load_sweep
from crohnlab.sweeps.resources import Resources
from crohnlab.sweeps.slurm import write_script

CROHNLAB = [sys.executable, "-m", "crohnlab"]
AWKWARD = "a $(touch hacked) `touch hacked` 'q' %j;"


@pytest.fixture(scope="module")
def cluster():
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        assert not os.environ.get("CI")
        pytest.skip("needs root and Slurm")
    with slurm() as run:
        yield run


def test_a_sweep_runs_to_its_table_on_slurm_and_a_requeued_job_ends_the_same(
    cluster, cli, tiny, tmp_path
):
    out = tmp_path / AWKWARD
    settings = [*tiny, "trainer.max_epochs=20"]
    sweep = [*CROHNLAB, "sweep", *settings, f"out={out}", "sweep.data.folds=[1,2,3]", "--slurm"]
    assert "Slurm refuses" in cluster(*sweep, "--gpus", 9, status=2)
    submitted = json.loads(cluster(*sweep, "--cpus", 1, "--gpus", 0, "--json"))
    assert (submitted["jobs"], len(submitted["arrays"])) == (3, 2)
    wait_for((out / "run/fold1/last.ckpt").exists)
    cluster("scancel", "--batch", "--signal=USR1", f"{submitted['arrays'][0]}_0")
    wait_for(lambda: not cluster("squeue", "--noheader"), 300)

    assert json.loads((out / "run/fold1/done.json").read_text())["resumed"]
    assert not list(out.rglob("failure*")) and not list(tmp_path.rglob("hacked"))
    assert cli("table", out)["own_labels"][AWKWARD]["n"] == 180
    cli("fit", *settings, f"out={tmp_path / 'alone'}", "data.folds=1")
    name = "fold1/predictions.csv"
    assert (out / "run" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()


def test_a_job_that_cannot_use_its_gpu_fails_at_once(cluster, tiny, tmp_path):
    """The cluster's GPUs are stand-ins, as useless as one whose driver is too old."""
    sweep = [*CROHNLAB, "sweep", *tiny, f"out={tmp_path}", "sweep.seed=[0]", "--slurm", "--wait"]
    cluster(*sweep, "--cpus", 1, status=1)
    (log,) = tmp_path.rglob("*_*.log")
    assert "A GPU was asked for" in log.read_text() and not list(tmp_path.rglob("history.csv"))


def test_the_task_that_has_the_arrays_id_requeues_itself_alone(cluster, tmp_path):
    waiting = f"bash -c 'touch {tmp_path}/started$SLURM_ARRAY_TASK_ID; sleep 60'"
    script = write_script(tmp_path, [], [0, 1], Resources(cpus=1, container=waiting), gpus=0)
    array = cluster("sbatch", "--parsable", "--array=0-1", "--output=/dev/null", script).strip()
    wait_for(lambda: len(list(tmp_path.glob("started*"))) == 2)

    def restarts(task):
        return int(
            re.search(r"Restarts=(\d+)", cluster("scontrol", "show", "job", f"{array}_{task}"))[1]
        )

    assert f"JobId={array} " in cluster("scontrol", "show", "job", f"{array}_1")
    cluster("scancel", "--batch", "--signal=USR1", f"{array}_1")
    wait_for(lambda: restarts(1))
    others = restarts(0)
    cluster("scancel", array)
    assert others == 0


def test_a_cohort_is_screened_as_an_array(cluster, learned, exported, tmp_path):
    shutil.copy(learned / "study/exam.mpg", tmp_path / "good.mpg")
    (tmp_path / "bad.mpg").write_text("no video")
    words = ["screen", tmp_path / "*.mpg", "--model", exported, "--out", tmp_path / "cohort"]
    cluster(*CROHNLAB, *words, "--slurm", "--wait", "--cpus", 1, status=3)
    rows = pd.read_csv(tmp_path / "cohort/cohort.csv", index_col="exam")
    assert rows["state"].to_dict() == {"bad": "failed", "good": "complete"}
    assert rows["frames"]["good"] == 600


def test_a_table_waits_for_its_jobs_on_slurm(cluster, study, tmp_path):
    words = ["table", "reactive-bias", "--data", study, "--small", "--out", tmp_path / "table"]
    found = json.loads(cluster(*CROHNLAB, *words, "--slurm", "--cpus", 1, "--gpus", 0, "--json"))
    assert all(isinstance(row["Accuracy, %"], float) for row in found["rows"][-2:])
    assert len(list(tmp_path.rglob("*_*.log"))) == 2


def test_settings_stay_text_in_the_job_script(cli, tiny, tmp_path):
    recipe = tmp_path / "grid.yaml"
    recipe.write_text(
        yaml.safe_dump({"extends": "demo", "sweep": {"kind": {AWKWARD: {"seed": 3}}}})
    )
    settings = [*tiny[2:], f"out={tmp_path / AWKWARD}", f"wandb.project={AWKWARD}"]
    container = ["--container", "printf '%s\\n' 'an image'"]
    script = cli("sweep", "--config", recipe, *settings, "--slurm", "--dry-run", *container)[
        "script"
    ]
    assert "#SBATCH --gres=gpu:1" in Path(script).read_text()
    environment = os.environ | {"SLURM_ARRAY_TASK_ID": "0"}
    words = subprocess.check_output(["bash", script], env=environment, text=True).splitlines()
    snapshot = Path(script).with_name("sweep.yaml")
    assert words == [
        "an image",
        "python",
        *CROHNLAB[1:],
        "sweep",
        "--config",
        str(snapshot),
        "trainer.accelerator=gpu",
        "--index",
        "0",
    ]
    assert load_sweep(str(snapshot)).jobs == load_sweep(str(recipe), settings).jobs
    refused = cli.error(
        "sweep", "--config", recipe, *settings, "--slurm", "--dry-run", "--time", "1\nid"
    )
    assert "--time cannot be" in refused


def test_workers_share_a_sweep_and_never_take_the_same_fold(tiny, tmp_path):
    sweep = [
        *CROHNLAB,
        "sweep",
        *tiny,
        f"out={tmp_path}",
        "sweep.seed=[0,1]",
        "trainer.max_epochs=4",
    ]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen(sweep, **pipes) for _ in range(2)]
    logs = [worker.communicate()[1] for worker in workers]
    assert all("Fold" in log for log in logs)
    assert sum(log.count(":   0%") for log in logs) == 6
    assert 0 in [worker.returncode for worker in workers] and not list(tmp_path.rglob("failure*"))
    assert all(len(pd.read_csv(tmp_path / f"seed={n}/predictions.csv")) == 180 for n in (0, 1))


def test_two_processes_and_two_nodes_predict_each_frame_once(tiny, tmp_path):
    fit = [*CROHNLAB, "fit", *tiny, "data.n_folds=4", "data.folds=1", "data.train_size=101"]
    quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | {"WANDB_DATA_DIR": str(tmp_path)}}
    one, two = tmp_path / "processes", tmp_path / "nodes"
    subprocess.run(
        [*fit, "trainer.devices=2", "wandb.mode=offline", f"out={one}"], check=True, **quiet
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    nodes = [
        subprocess.Popen(
            [*fit, "trainer.num_nodes=2", f"out={out}"],
            env=os.environ | meeting | {"NODE_RANK": rank},
        )
        for rank, out in (("0", two), ("1", tmp_path / "untouched"))
    ]
    assert [node.wait(200) for node in nodes] == [0, 0]
    assert not (tmp_path / "untouched").exists()
    tested = pd.read_csv(one / "splits.csv").query("fold == 1")["image"]
    assert (
        len(tested) % 2
        and pd.read_csv(one / "predictions.csv")["image"].tolist() == tested.tolist()
    )
    assert (one / "predictions.csv").read_bytes() == (two / "predictions.csv").read_bytes()
    assert pd.read_csv(one / "fold1/history.csv")["epoch"].tolist() == [1, 2]
    (logged,) = one.rglob("*.wandb")
    assert b"train_loss" in logged.read_bytes()


def test_the_kubernetes_job_is_valid_and_carries_the_sweep(cli, tmp_path):
    settings = ["data.root=/data/study", f"out=/runs/{AWKWARD}"]
    words = [
        "sweep",
        "--config",
        "phases",
        *settings,
        "--kubernetes",
        "--job-file",
        tmp_path / "job.yaml",
    ]
    cli(*words)
    job = yaml.safe_load((tmp_path / "job.yaml").read_text())
    kubernetes_validate.validate(job, kubernetes_validate.latest_version(), strict=True)
    assert (job["spec"]["completionMode"], job["spec"]["completions"]) == ("Indexed", 12)
    template = job["spec"]["template"]
    assert "hacked" not in json.dumps(template["spec"])
    (tmp_path / "sweep.yaml").write_text(template["metadata"]["annotations"]["crohnlab/recipe"])
    assert load_sweep(str(tmp_path / "sweep.yaml")).jobs == load_sweep("phases", settings).jobs
    (container,) = template["spec"]["containers"]
    assert container["args"][0] == "trainer.accelerator=gpu"
    assert {"name": "WANDB_MODE", "value": "disabled"} in container["env"]
    cli(*words, "--gpus", 0)
    without = (tmp_path / "job.yaml").read_text()
    assert "NVIDIA_VISIBLE_DEVICES" in without and "accelerator=gpu" not in without
    job["spec"]["completionMod"] = "Indexed"
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(job, kubernetes_validate.latest_version(), strict=True)
    assert "in full" in cli.error(*words, "sweep.data.readings=[a.csv,b.csv]")
