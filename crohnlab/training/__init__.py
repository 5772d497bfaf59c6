"""Cross-validated training with Lightning, and prediction."""

import os

# Both libraries read these as they are imported, and would otherwise call home.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("WANDB_MODE", "offline")
