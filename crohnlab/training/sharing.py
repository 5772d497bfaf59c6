"""How many folds train at once, and on how many threads each."""

import sys
from dataclasses import dataclass

import timm
import torch
from torch import Tensor

from crohnlab.config.schema import Config
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError
from crohnlab.models.hardware import choose_device
from crohnlab.models.memory import free_memory, memory_limit
from crohnlab.models.stages import freeze_stages
from crohnlab.training.assembly import build_network
from crohnlab.training.experiment import Experiment
from crohnlab.training.trainer import process_count

THREAD_GAIN = 0.75  # n threads train about n ** 0.75 times as fast as one
FEWEST_FRAMES = 2000  # over a fold's epochs; a shorter fold cannot repay starting a process
USABLE_MEMORY = 0.75
PROCESS_BYTES = 2**30  # Python, torch and the rest, before any network
COPIES_OF_WEIGHTS = 8  # with their gradients, the optimiser's state and a checkpoint being written
ACTIVATION_SLACK = 2.5  # gradients, temporaries, and freed memory that is kept for reuse
PROBE_FRAMES = 2


@dataclass(frozen=True)
class Sharing:
    """So many `folds` train at once, each on so many `threads`."""

    folds: int
    threads: int


def best_count(folds: int, threads: int, most: int) -> int:
    """How many of the folds to train at once, up to `most`, so that all are finished soonest."""

    def duration(at_once: int) -> float:
        each = max(1, threads // at_once)
        rounds = [min(at_once, folds - done) for done in range(0, folds, at_once)]
        return sum(max(1, count / threads) for count in rounds) / each**THREAD_GAIN

    return min(range(1, max(1, min(folds, most)) + 1), key=lambda count: round(duration(count), 9))


def plan_sharing(experiment: Experiment) -> Sharing | None:
    """How the folds share this machine, or None if they train one after another in this process.

    Rounding depends on the number of threads. So that number follows from the folds asked for and
    the machine's size, and not from what is left to do or free just now: a resumed run repeats.
    """
    config, threads, folds = experiment.config, torch.get_num_threads(), len(experiment.folds)
    obstacle = _obstacle(config)
    if (asked := config.trainer.parallel_folds) is not None:
        if asked > 1 and obstacle:
            raise UserError(
                f"Folds cannot train side by side, {obstacle}. Set trainer.parallel_folds=1."
            )
        count = min(asked, folds)
        return Sharing(count, max(1, threads // count)) if count > 1 else None
    if obstacle or min(threads, folds) == 1 or not _is_worth_it(experiment):
        return None
    need = _memory_of_a_fold(experiment)
    count = best_count(folds, threads, int(USABLE_MEMORY * memory_limit() - PROCESS_BYTES) // need)
    if count == 1:
        return None
    return Sharing(max(1, min(count, free_memory() // need)), max(1, threads // count))


def _obstacle(config: Config) -> str | None:
    """Why another process could not train a fold, if it could not."""
    trainer = config.trainer
    if process_count(trainer.devices, choose_device(trainer.accelerator)) * trainer.num_nodes > 1:
        return "since each is already spread over several devices"
    for _, user_class in config.user_classes:
        module = sys.modules.get(str(user_class.class_path).rpartition(".")[0])
        if module and (module.__name__ == "__main__" or module.__spec__ is None):
            return f"since {user_class.class_path} is not in a module that they could import"
    if config.kind.uses_timm and not config.model.class_path:
        builder = timm.models.model_entrypoint(config.model.name.split(".")[0])
        if not builder.__module__.startswith("timm."):
            return f"since {config.model.name} is registered with timm in this process alone"
    return None


def _is_worth_it(experiment: Experiment) -> bool:
    """A GPU may admit only one process. Callbacks, profiles and time limits need to be alone."""
    config, trainer = experiment.config, experiment.config.trainer
    wants_the_machine = trainer.callbacks or trainer.profiler or trainer.max_time
    if choose_device(trainer.accelerator).type != "cpu" or wants_the_machine:
        return False
    frames = len(fold_rows(experiment.splits, experiment.folds[0], config.data).train)
    return frames * trainer.max_epochs * config.stages >= FEWEST_FRAMES


def _memory_of_a_fold(experiment: Experiment) -> int:
    """Bytes, from what a small batch keeps for its backward pass."""
    config, size = experiment.config, experiment.config.data.size
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.random.fork_rng(devices=[]):
        network = build_network(config, experiment.dataset.classes, fold=0, fresh=False)
        freeze_stages(network.backbone, config.model.freeze)
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            network(torch.zeros(PROBE_FRAMES, size, size, 3))
    weights = {tensor.data_ptr(): tensor.nbytes for tensor in network.parameters()}
    activations = sum(count for place, count in kept.items() if place not in weights)
    batch = ACTIVATION_SLACK * activations * config.data.batch_size / PROBE_FRAMES
    masks = 0 if experiment.masks is None else experiment.masks.nbytes
    return int(PROCESS_BYTES + COPIES_OF_WEIGHTS * sum(weights.values()) + batch + masks)
