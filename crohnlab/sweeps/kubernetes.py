"""A sweep as one Kubernetes Indexed Job."""

import os
import re
from pathlib import Path
from typing import Any

from crohnlab.errors import UserError
from crohnlab.files.digests import digest
from crohnlab.sweeps.grid import Sweep
from crohnlab.sweeps.resources import Resources
from crohnlab.sweeps.snapshot import insist_on_gpu, snapshot

USER = 10001  # as in docker/Dockerfile
DEFAULT_MEMORY_GB, DEFAULT_PARALLEL = 16, 4
RECIPE = "crohnlab/recipe"
PASSED_ON = ("WANDB_MODE", "WANDB_ENTITY", "WANDB_BASE_URL")  # as Slurm would; never the key
Manifest = dict[str, Any]  # a piece of Kubernetes's own YAML


def _mount_point(path: Path, usual: str) -> str:
    return usual if path.is_relative_to(usual) else str(path)


def _annotation(name: str) -> Manifest:
    return {"fieldRef": {"fieldPath": f"metadata.annotations['{name}']"}}


def indexed_job(
    sweep: Sweep, resources: Resources, image: str, data_claim: str, runs_claim: str
) -> Manifest:
    """A Job with one pod for each of the sweep's jobs.

    The recipe travels as an annotation, mounted as a file: in arguments, $(...) would expand.
    """
    if sweep.jobs[0].config.trainer.num_nodes > 1:
        raise UserError(
            "On Kubernetes a run takes one node. Set trainer.num_nodes=1, or use Slurm."
        )
    recipe = snapshot(sweep)
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": USER, "fsGroup": USER},
        "containers": [_container(sweep, resources, image)],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": data_claim, "readOnly": True}},
            {"name": "runs", "persistentVolumeClaim": {"claimName": runs_claim}},
            {
                "name": "recipe",
                "downwardAPI": {"items": [{"path": "sweep.yaml", **_annotation(RECIPE)}]},
            },
            {"name": "shared-memory", "emptyDir": {"medium": "Memory"}},
        ],
    }
    name = re.sub(r"[^a-z0-9]+", "-", f"crohnlab-{sweep.out.name.lower()}")[:40].strip("-")
    disrupted = {"type": "DisruptionTarget", "status": "True"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"{name}-{digest([recipe])[:6]}"},
        "spec": {
            "completionMode": "Indexed",
            "completions": len(sweep.jobs),
            "parallelism": resources.parallel or DEFAULT_PARALLEL,
            "backoffLimitPerIndex": 2,
            # A pre-empted pod has not failed: its successor resumes from the last epoch.
            "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [disrupted]}]},
            "template": {"metadata": {"annotations": {RECIPE: recipe}}, "spec": pod},
        },
    }


def _data_mount(sweep: Sweep) -> str:
    settings = [job.config.data for job in sweep.jobs]
    roots = {Path(data.root or Path(str(data.manifest)).parent) for data in settings}
    if len(mounts := {_mount_point(root, "/data") for root in roots}) > 1:
        raise UserError(
            "The runs read several folders, and one claim holds them. Put all under /data."
        )
    return mounts.pop()


def _container(sweep: Sweep, resources: Resources, image: str) -> Manifest:
    runs, gpus = _mount_point(sweep.out, "/runs"), resources.gpus_for(sweep.jobs[0].config)
    limits: Manifest = {"memory": f"{resources.memory_gb or DEFAULT_MEMORY_GB}Gi"}
    variables = {
        "OMP_NUM_THREADS": str(resources.cpus),
        "XDG_CACHE_HOME": f"{runs}/.cache",
        "WANDB_DATA_DIR": f"{runs}/.wandb",
        **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
    }
    if gpus:
        limits["nvidia.com/gpu"] = gpus
    else:  # or a node's runtime could show the pod other people's GPUs
        variables["NVIDIA_VISIBLE_DEVICES"] = "void"
    index = _annotation("batch.kubernetes.io/job-completion-index")
    secret = {"secretKeyRef": {"name": "wandb", "key": "api-key", "optional": True}}
    return {
        "name": "crohnlab",
        "image": image,
        "command": ["python", "-m", "crohnlab", "sweep", "--config", "/recipe/sweep.yaml"],
        "args": [*insist_on_gpu(sweep, gpus), "--index", "$(RUN_INDEX)"],
        "env": [
            {"name": "RUN_INDEX", "valueFrom": index},
            *({"name": name, "value": text.replace("$", "$$")} for name, text in variables.items()),
            {"name": "WANDB_API_KEY", "valueFrom": secret},
        ],
        "resources": {"requests": {"cpu": str(resources.cpus)}, "limits": limits},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "data", "mountPath": _data_mount(sweep), "readOnly": True},
            {"name": "runs", "mountPath": runs},
            {"name": "recipe", "mountPath": "/recipe"},
            {"name": "shared-memory", "mountPath": "/dev/shm"},
        ],
    }
