"""A sweep as one self-contained recipe, so that a job that starts next week runs today's grid."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

from crohnlab.config.loading import absolute_paths
from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import typed_values
from crohnlab.config.yaml_text import dump_text
from crohnlab.errors import UserError
from crohnlab.sweeps.grid import Sweep


@dataclass
class Resources:
    """What each job asks the scheduler for."""

    gpus: int | None = None  # on each node; by default, as many as `trainer.devices`
    cpus: int = 2
    memory_gb: int | None = None
    time: str = "4:00:00"
    parallel: int | None = None
    container: str = ""
    sbatch: list[str] = field(default_factory=list)

    def gpus_for(self, config: Config) -> int:
        devices = config.trainer.devices
        if self.gpus is not None or config.trainer.accelerator == "cpu":
            return self.gpus or 0
        if not isinstance(devices, int) or devices < 1:
            raise UserError(f"trainer.devices is {devices}, which is no count of GPUs. Add --gpus.")
        return devices


def snapshot(sweep: Sweep) -> str:
    if (
        len({(str(job.config.trainer.devices), job.config.trainer.num_nodes) for job in sweep.jobs})
        > 1
    ):
        raise UserError("The runs need different numbers of devices. Submit each kind on its own.")
    for axis, levels in sweep.recipe.sweep.items():
        sets = levels.values() if isinstance(levels, dict) else [{axis: one} for one in levels]
        for key, value in (item for one in sets for item in typed_values(one, axis).items()):
            if key in PATH_KEYS and value is not None and not Path(value).is_absolute():
                raise UserError(f"sweep.{axis}: jobs start elsewhere, so give {value} in full.")
    content = asdict(absolute_paths(sweep.recipe.config))
    settings = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return settings + dump_text({"sweep": sweep.recipe.sweep})
