"""The baseline on official fold 1: Lightning, timm and albumentations with the usual flags for
speed, which are channels-last, a fused optimiser, and the precision and device that `fit` chooses.

Usage: plain_training.py ROOT MODEL SIZE [BATCHES]. Prints the seconds that each batch took.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import lightning as L
import pandas as pd
import timm
import torch
from albumentations.pytorch import ToTensorV2
from measure import finished_at

from crohnlab.models.hardware import choose_device, choose_precision


class Frames(torch.utils.data.Dataset):
    def __init__(self, root: Path, size: int) -> None:
        table = pd.read_csv(root / "CrohnIPI_description.csv")
        table["Label"] = table["Label"].astype("category").cat.codes
        self.rows = table[table["Fold"] != 1].sample(frac=7 / 8, random_state=0).to_numpy()
        self.folder = root / "imgs"
        self.transform = A.Compose([A.Resize(size, size), A.D4(), A.Normalize(), ToTensorV2()])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        name, label, _ = self.rows[index]
        image = cv2.imread(str(self.folder / name), cv2.IMREAD_COLOR_RGB)
        return self.transform(image=image)["image"], label


class Model(L.LightningModule):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = timm.create_model(name, pretrained=True, num_classes=7)
        self.network.to(memory_format=torch.channels_last)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        images = batch[0].contiguous(memory_format=torch.channels_last)
        loss = torch.nn.functional.cross_entropy(self.network(images), batch[1])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4, fused=True)


if __name__ == "__main__":
    root, name, size, *batches = sys.argv[1:]
    loader = torch.utils.data.DataLoader(Frames(Path(root), int(size)), 32, True, num_workers=2)
    stamps: list[float] = []
    clock = L.pytorch.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_: stamps.append(finished_at())
    )
    limit = int(batches[0]) if batches else None
    trainer = L.Trainer(
        max_epochs=1,
        precision=choose_precision("auto", choose_device()),
        limit_train_batches=limit,
        callbacks=[clock],
        logger=False,
        enable_checkpointing=False,
    )
    started = time.perf_counter()
    trainer.fit(Model(name), loader)
    print("\n" + json.dumps(pd.Series([started, *stamps]).diff().dropna().tolist()))
