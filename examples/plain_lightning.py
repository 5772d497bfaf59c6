"""crohnlab's parts in an ordinary Lightning script, with a network from torchvision.

Usage: python plain_lightning.py DATA_FOLDER [SIZE]
"""

import sys

import lightning as L
import torch
import torchvision

from crohnlab.training import ClassificationTask, FrameDataModule, SaliencyCallback


def main(root: str, size: int = 160) -> None:
    data = FrameDataModule(root, labels="phase2", fold=1, size=size, batch_size=32, transform=None)
    network = torchvision.models.resnet18(num_classes=len(data.classes))
    task = ClassificationTask(network, classes=data.classes, loss=None, lr=1e-3)
    trainer = L.Trainer(max_epochs=2, callbacks=[SaliencyCallback("maps", frames=8)])
    trainer.fit(task, data)
    trainer.test(task, data)

    probabilities = torch.cat(trainer.predict(task, data)).numpy()
    columns = {f"p_{name}": probabilities[:, index] for index, name in enumerate(data.classes)}
    predictions = data.test_frames[["image", "label", "group"]].assign(**columns)
    predictions.to_csv("predictions.csv", index=False)  # which `crohnlab evaluate` reads

    ClassificationTask.load_from_checkpoint(
        trainer.checkpoint_callback.best_model_path, network=network
    )


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
