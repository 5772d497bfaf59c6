"""Ten times CrohnIPI, with no ids, so that groups are inferred too. The frames are synthetic."""

import tempfile

import pandas as pd
from measure import crohnlab, report

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        study = f"{scratch}/study"
        report(
            "synthesize, 35,000 frames",
            crohnlab("synthesize", study, "--patients", 350, "--frames", 100, "--size", 64),
        )
        report("agreement, 35,000 frames", crohnlab("agreement", f"{study}/readings.csv"))
        pd.read_csv(f"{study}/manifest.csv")[["image", "label"]].to_csv(
            f"{study}/manifest.csv", index=False
        )
        settings = [f"data.root={study}", f"out={scratch}/run", f"data.cache_dir={scratch}/cache"]
        short = [
            "data.folds=1",
            "trainer.max_epochs=1",
            "trainer.limit_train_batches=60",
            "evaluation.dihedral=false",
        ]
        fit = crohnlab("fit", "--config", "quick", *settings, *short)
        report("fit, 35,000 frames, 60 batches", fit, "4 GB", fit.gigabytes < 4)
