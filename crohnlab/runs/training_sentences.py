"""What the methods paragraph says of the network and its training."""

from crohnlab.config.schema import FAMILY_KINDS, Config
from crohnlab.errors import listed
from crohnlab.runs.record import RunRecord

OPTIMISERS = {
    "adamw": "AdamW",
    "adam": "Adam",
    "sgd": "SGD with momentum 0.9",
    "rmsprop": "RMSprop",
}


def training_sentences(config: Config, record: RunRecord) -> list[str]:
    data, optim = config.data, config.optim
    agent, stops_early = config.glimpse, bool(optim.patience or optim.stop_loss)
    augmentations = {
        "random quarter turns and flips": config.augment.dihedral,
        "random mirroring": config.augment.mirror,
        "random rotation": config.augment.rotate,
        f"colour jitter of strength {config.augment.colour:g}": config.augment.colour,
    }
    used = listed(name for name, on in augmentations.items() if on) or "no augmentation"
    sentences = [
        f"The network was {_network(config)}, "
        f"{'pretrained' if config.model.pretrained else 'randomly initialised'}, on whole frames "
        f"resized to {data.size} px, with {used}.",
        f"Cut after stage {agent.stage}, it served a recurrent agent that took {agent.steps} "
        f"glimpses of {agent.size} px under a {agent.policy} policy, in {agent.copies} copies."
        * (config.model.kind == "glimpse"),
        _attention_bias(config, record) if config.model.kind == "reactive-bias" else "",
        f"It was trained with {OPTIMISERS[optim.name]} "
        f"(learning rate {optim.lr:g}, {optim.schedule} schedule, weight decay "
        f"{optim.weight_decay:g}, label smoothing {optim.label_smoothing:g}, batches of up to "
        f"{data.batch_size}, seed {config.seed}) for {'at most ' * stops_early}"
        f"{config.trainer.max_epochs} epochs{' in each of two stages' * (config.stages > 1)}.",
        f"Training stopped after {optim.patience} epochs without improvement."
        * bool(optim.patience),
        f"Training stopped at a cross-entropy of {optim.stop_loss}." * bool(optim.stop_loss),
        f"Each fold trained on a sample of {data.train_size} frames." * bool(data.train_size),
        f"We tested the epoch with the best {optim.monitor} on a validation set of whole groups "
        f"(about {data.validation:.0%} of the frames)."
        if data.validation
        else "We tested the last epoch; there was no validation set.",
    ]
    return list(filter(None, sentences))


def _attention_bias(config: Config, record: RunRecord) -> str:
    if config.reactive.bias != "reactive":
        return f"Its attention had {'no' if config.reactive.bias == 'none' else 'a static'} bias."
    masks = "no human masks"
    if record.masks:
        shuffled = "shuffled " * (config.reactive.masks == "shuffled")
        masks = f"{record.masks:,} {shuffled}masks, in training only"
    return f"Its attention had a Reactive Bias, with {masks}."


def _network(config: Config) -> str:
    if config.model.kind not in FAMILY_KINDS:
        return config.model.name
    family = config.family
    branch = " and a segmentation branch" * bool(family.segmentation)
    return f"a {config.model.kind} with {family.depth} blocks of width {family.width}{branch}"
