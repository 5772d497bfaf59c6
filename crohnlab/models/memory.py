"""How much memory this process may use, which in a container or a job is not all the machine's."""

import os
from pathlib import Path

import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controllers that a line of OWN_GROUPS names: none in cgroup v2, and `memory` in v1.
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_limit() -> int:
    """Bytes: the least of the machine's memory, its control groups' limits and Slurm's grant."""
    return min([psutil.virtual_memory().total, *_group_limits(), *_slurm_limits()])


def free_memory() -> int:
    """Bytes that the machine can give just now."""
    return psutil.virtual_memory().available


def _group_limits() -> list[int]:
    files = []
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if name := LIMIT_FILES.get(controller):
            group = Path(path.lstrip("/"))
            files += [GROUPS / controller / level / name for level in (group, *group.parents)]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(limit) for limit in limits if limit != "max"]


def _slurm_limits() -> list[int]:
    """Slurm may enforce these without a control group. They are in megabytes, and 0 is no limit."""
    node, cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}", 0))
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return [megabytes * 2**20 for megabytes in (node, cpu * cpus) if megabytes]
