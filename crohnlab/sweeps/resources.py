"""What each job asks a cluster's scheduler for."""

from collections.abc import Sequence
from dataclasses import dataclass

from crohnlab.config.schema import Config
from crohnlab.errors import UserError, check_range


@dataclass(frozen=True)
class Resources:
    """The options of `--slurm` and `--kubernetes`, which docs/clusters.md explains."""

    gpus: int | None = None  # on each node; by default, as many as `trainer.devices`
    cpus: int = 2
    memory_gb: int | None = None
    time: str = "4:00:00"
    parallel: int | None = None
    container: str = ""
    sbatch: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, least in (("gpus", 0), ("cpus", 1), ("memory_gb", 1), ("parallel", 1)):
            check_range(f"--{name.replace('_', '-')}", getattr(self, name), least, 10_000)

    def gpus_for(self, config: Config) -> int:
        """How many GPUs a job that trains this config asks for on each node."""
        devices = config.trainer.devices
        if self.gpus is not None or config.trainer.accelerator == "cpu":
            return self.gpus or 0
        if not isinstance(devices, int) or devices < 1:
            raise UserError(f"trainer.devices is {devices}, which is no count of GPUs. Add --gpus.")
        return devices
