# 24 small models for a CPU, at one size and resolution whatever the data set.
data:
  size: 32
  folds: [1]
  validation: 0
  train_size: 256
augment:
  dihedral: false
model:
  kind: nin
  pretrained: false
optim:
  name: adam
  weight_decay: 0
  stop_loss: 0.01
trainer:
  max_epochs: 300
  precision: 32
wandb:
  mode: disabled
sweep:
  family.depth: [2, 3, 4]
  family.width: [24, 48]
  optim.lr: [0.015, 0.03]
  seed: [0, 1]
