"""What the methods paragraph says of the network and its training."""

from pathlib import Path

from crohnlab.config.schema import Config, UserClass
from crohnlab.errors import listed
from crohnlab.runs.record import RunRecord

OPTIMISERS = {
    "adamw": "AdamW",
    "adam": "Adam",
    "sgd": "SGD with momentum 0.9",
    "rmsprop": "RMSprop",
}
MONITORED = {"auroc": "AUROC", "balanced_accuracy": "balanced accuracy"}


def training_sentences(config: Config, record: RunRecord) -> list[str]:
    """The network, its augmentation and optimisation, and how the tested epoch was chosen."""
    sentences = [
        f"The network was {_network(config)}, on whole frames resized to {config.data.size} px, "
        f"with {_augmentation(config)}.",
        config.kind_settings.sentence(record.masks),
        _optimisation(config),
        *_refinements(config),
        _choice_of_epoch(config),
    ]
    return [sentence for sentence in sentences if sentence]


def _named(user_class: UserClass) -> str:
    """The class with its simple arguments. Text may hold a path, and the config has it."""
    shown = {
        name: value if isinstance(value, int | float | None) else "..."
        for name, value in user_class.init_args.items()
    }
    arguments = ", ".join(f"{name}={value}" for name, value in shown.items())
    return f"{user_class.class_path}({arguments})" if arguments else str(user_class.class_path)


def _network(config: Config) -> str:
    model = config.model
    if model.class_path:
        name, start = (
            _named(UserClass(model.class_path, model.init_args)),
            "as it initialises itself",
        )
    else:
        name = model.name if config.kind.uses_timm else f"a {model.kind}"
        start = "pretrained" if model.pretrained else "randomly initialised"
    if model.weights:
        start = f"started from the weights in {Path(model.weights).name}"
    return f"{name}, {start}"


def _augmentation(config: Config) -> str:
    augment = config.augment
    steps = {
        "random quarter turns and flips": augment.dihedral,
        "random mirroring": augment.mirror,
        "random rotation": augment.rotate,
        f"colour jitter of strength {augment.colour:g}": augment.colour,
        _named(augment.transform): augment.transform.class_path,
    }
    return listed(step for step, is_used in steps.items() if is_used) or "no augmentation"


def _optimisation(config: Config) -> str:
    optim, trainer = config.optim, config.trainer
    may_stop = optim.patience or optim.stop_loss or trainer.max_time or trainer.max_steps >= 0
    epochs = (
        f"at most {trainer.max_epochs}" if may_stop or trainer.callbacks else trainer.max_epochs
    )
    unit = "epoch" if trainer.max_epochs == 1 else "epochs"
    stages = f" in each of {config.stages} stages" if config.stages > 1 else ""
    return (
        f"It was trained with {OPTIMISERS[optim.name]} (learning rate {optim.lr:g}, "
        f"{optim.schedule} schedule, weight decay {optim.weight_decay:g}, label smoothing "
        f"{optim.label_smoothing:g}, batches of up to {config.data.batch_size}, "
        f"seed {config.seed}) for {epochs} {unit}{stages}."
    )


def _refinements(config: Config) -> list[str]:
    data, optim, model = config.data, config.optim, config.model
    frozen = (
        "Its backbone"
        if model.freeze == "backbone"
        else f"Its stem and first {model.freeze} stages"
    )
    callbacks = listed(map(_named, config.trainer.callbacks), 20)
    applies = {
        f"The loss was {_named(optim.loss)}.": optim.loss.class_path,
        f"{frozen} stayed fixed, batch-norm statistics included.": model.freeze,
        f"The rate fell by a factor of {optim.layer_decay} from each layer to the one before it.": (
            optim.layer_decay
        ),
        f"Each class was weighted by its share to the power of -{optim.balance:g}.": optim.balance,
        f"Training frames grew from {data.start_size} px.": data.start_size,
        f"A moving average of the weights (decay {optim.average:g}) was tested.": optim.average,
        f"Training used the callbacks {callbacks}.": callbacks,
        f"Training stopped after {optim.patience} epochs without improvement.": optim.patience,
        f"Training stopped at a cross-entropy of {optim.stop_loss}.": optim.stop_loss,
        f"Each fold trained on a sample of {data.train_size} frames.": data.train_size,
    }
    return [sentence for sentence, setting in applies.items() if setting]


def _choice_of_epoch(config: Config) -> str:
    if not config.data.validation:
        return "We tested the last epoch; there was no validation set."
    monitored = MONITORED.get(config.optim.monitor, config.optim.monitor)
    return (
        f"We tested the epoch with the best {monitored} on a validation set of whole groups "
        f"(about {config.data.validation:.0%} of the frames)."
    )
