"""A sweep as one Kubernetes Indexed Job."""

import re
from pathlib import Path
from typing import Any

from crohnlab.errors import UserError
from crohnlab.files.digests import digest
from crohnlab.sweeps.grid import Sweep
from crohnlab.sweeps.snapshot import Resources, snapshot

USER = 10001  # as in docker/Dockerfile
DEFAULT_MEMORY_GB, DEFAULT_PARALLEL = 16, 4
RECIPE = "crohnlab/recipe"


def _mount_point(path: Path, usual: str) -> str:
    return usual if path.is_relative_to(usual) else str(path)


def _annotation(name: str) -> dict[str, Any]:
    return {"fieldRef": {"fieldPath": f"metadata.annotations['{name}']"}}


def indexed_job(
    sweep: Sweep, resources: Resources, image: str, data_claim: str, runs_claim: str
) -> dict[str, Any]:
    """The recipe travels as an annotation, mounted as a file: in arguments, $(...) would expand."""
    config, recipe = sweep.jobs[0].config, snapshot(sweep)
    if config.trainer.num_nodes > 1:
        raise UserError(
            "On Kubernetes a run takes one node. Set trainer.num_nodes=1, or use Slurm."
        )
    roots = {
        Path(job.config.data.root or Path(str(job.config.data.manifest)).parent)
        for job in sweep.jobs
    }
    if len(mounts := {_mount_point(root, "/data") for root in roots}) > 1:
        raise UserError(
            "The runs read several folders, and one claim holds them. Put all under /data."
        )
    runs = _mount_point(sweep.out, "/runs")
    limits: dict[str, Any] = {"memory": f"{resources.memory_gb or DEFAULT_MEMORY_GB}Gi"}
    if gpus := resources.gpus_for(config):
        limits["nvidia.com/gpu"] = gpus
    secret = {"secretKeyRef": {"name": "wandb", "key": "api-key", "optional": True}}
    container = {
        "name": "crohnlab",
        "image": image,
        "command": ["python", "-m", "crohnlab", "sweep", "--config", "/recipe/sweep.yaml"],
        "args": ["--index", "$(RUN_INDEX)"],
        "env": [
            {
                "name": "RUN_INDEX",
                "valueFrom": _annotation("batch.kubernetes.io/job-completion-index"),
            },
            {"name": "OMP_NUM_THREADS", "value": str(resources.cpus)},
            {"name": "XDG_CACHE_HOME", "value": f"{runs}/.cache".replace("$", "$$")},
            {"name": "WANDB_DATA_DIR", "value": f"{runs}/.wandb".replace("$", "$$")},
            {"name": "WANDB_API_KEY", "valueFrom": secret},
        ],
        "resources": {"requests": {"cpu": str(resources.cpus)}, "limits": limits},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "data", "mountPath": mounts.pop(), "readOnly": True},
            {"name": "runs", "mountPath": runs},
            {"name": "recipe", "mountPath": "/recipe"},
            {"name": "shared-memory", "mountPath": "/dev/shm"},
        ],
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": USER, "fsGroup": USER},
        "containers": [container],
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
