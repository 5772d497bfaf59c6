"""A sweep as one self-contained recipe, so that a job that starts next week runs today's grid."""

from dataclasses import asdict
from pathlib import Path

import yaml

from crohnlab.config.loading import absolute_paths
from crohnlab.config.schema import PATH_KEYS
from crohnlab.config.settings import typed_values
from crohnlab.config.yaml_text import dump_text
from crohnlab.errors import UserError
from crohnlab.sweeps.grid import Sweep


def snapshot(sweep: Sweep) -> str:
    """The sweep as the text of one recipe, with absolute paths and no `extends`."""
    trainers = [job.config.trainer for job in sweep.jobs]
    if len({(str(trainer.devices), trainer.num_nodes) for trainer in trainers}) > 1:
        raise UserError("The runs need different numbers of devices. Submit each kind on its own.")
    for axis, levels in sweep.recipe.sweep.items():
        sets = levels.values() if isinstance(levels, dict) else [{axis: text} for text in levels]
        for key, value in (item for level in sets for item in typed_values(level, axis).items()):
            if key in PATH_KEYS and value is not None and not Path(value).is_absolute():
                raise UserError(f"sweep.{axis}: jobs start elsewhere, so give {value} in full.")
    content = asdict(absolute_paths(sweep.recipe.config))
    settings = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return settings + dump_text({"sweep": sweep.recipe.sweep})


def insist_on_gpu(sweep: Sweep, gpus: int) -> list[str]:
    """The override that makes a job which holds GPUs fail at once if it cannot use them."""
    is_automatic = all(job.config.trainer.accelerator == "auto" for job in sweep.jobs)
    return ["trainer.accelerator=gpu"] if gpus and is_automatic else []
