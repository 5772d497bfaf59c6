"""The control of the label-permutation check: one fold, trained again on shuffled labels."""

import logging

from crohnlab.config.schema import SaliencyConfig
from crohnlab.config.settings import with_values
from crohnlab.files.tables import numbers, read_table
from crohnlab.models.classifier import Classifier, load_classifier
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.run import Run
from crohnlab.training.fit import fit

log = logging.getLogger(__name__)


def permuted_control(run: Run, fold: FoldFolder) -> tuple[Classifier, float]:
    """The network, and its accuracy on the labels it was given. It is trained once, and kept."""
    config = run.config
    control = Run(fold.path.absolute() / "permuted")
    changes = {
        "out": str(control.path),
        "data.permute_labels": True,
        "data.folds": [fold.number],
        # Validation would pick the first epoch, before any false label is learned.
        "data.validation": 0.0,
        "optim.patience": None,
        "optim.stop_loss": None,
        "trainer.max_epochs": -(-fold.outcome().tested_epoch // config.stages),
        "evaluation.dihedral": False,
        "saliency": SaliencyConfig(),
        "wandb.mode": "disabled",
    }
    trained = control.fold(fold.number)
    if not trained.done.exists():
        log.info("Training fold %d on permuted labels, as a control.", fold.number)
        fit(with_values(config, changes))
    accuracy = numbers(read_table(trained.history, ["train_accuracy"]), "train_accuracy")[-1]
    return load_classifier(trained.model), accuracy
