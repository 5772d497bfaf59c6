"""The control of the label-permutation check: one fold, trained again on shuffled labels."""

import logging

from crohnlab.config.schema import Config, SaliencyConfig
from crohnlab.config.settings import with_values
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import read_sheet
from crohnlab.models.classifier import Classifier, load_classifier
from crohnlab.models.hardware import choose_device
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.run import Run
from crohnlab.saliency.options import MapOptions
from crohnlab.training.fit import fit

log = logging.getLogger(__name__)


def permuted_control(run: Run, fold: FoldFolder, options: MapOptions) -> tuple[Classifier, float]:
    """The network, and its accuracy on the labels it was given. It is trained once, and kept."""
    control = Run(fold.path.absolute() / "permuted")
    trained = control.fold(fold.number)
    if not trained.done.exists():
        log.info("Training fold %d on permuted labels, as a control.", fold.number)
        _train(_control_config(run.config, fold, control, options.device), options.trust_code)
    accuracies = read_sheet(trained.history, ["train_accuracy"]).numbers("train_accuracy")
    return load_classifier(trained.model, options.trust_code), float(accuracies[-1])


def _train(config: Config, trust_code: bool) -> None:
    if config.user_classes and not trust_code:
        names = listed(named.class_path for _, named in config.user_classes)
        raise UserError(
            f"Training the control imports {names}, which runs their code. If you trust this run, "
            "add --trust-code. Or skip the control with --no-permutation."
        )
    try:
        fit(config)
    except UserError as error:
        raise UserError(
            f"The control cannot be trained. Skip it with --no-permutation, or mend this: {error}"
        ) from error


def _control_config(config: Config, fold: FoldFolder, control: Run, device_name: str) -> Config:
    device = choose_device(device_name)
    changes = {
        "out": str(control.path),
        "data.permute_labels": True,
        "data.folds": [fold.number],
        # Validation would pick the first epoch, before any false label is learned.
        "data.validation": 0.0,
        "optim.patience": None,
        "optim.stop_loss": None,
        "trainer.callbacks": [],  # they may watch the validation, or write over the run's own logs
        "model.final": False,
        "trainer.max_epochs": -(-fold.outcome().tested_epoch // config.stages),
        # It trains on the one device that the check runs on, whatever the run itself had.
        "trainer.accelerator": device.type,
        "trainer.devices": 1 if device.index is None else [device.index],
        "trainer.num_nodes": 1,
        "evaluation.dihedral": False,
        "saliency": SaliencyConfig(),
        "wandb.mode": "disabled",
    }
    return with_values(config, changes)
