# From this folder: crohnlab fit --config own_parts.yaml data.root=PATH
extends: demo
model:
  class_path: own_parts.SmallNet
  init_args: {width: 16}
optim:
  loss:
    class_path: own_parts.FocalLoss
    init_args: {gamma: 2}
augment:
  transform:
    class_path: albumentations.GaussianBlur
    init_args: {blur_limit: [3, 5], p: 0.3}
trainer:
  callbacks:
    - class_path: lightning.pytorch.callbacks.EarlyStopping
      init_args: {monitor: val_loss, patience: 5}
