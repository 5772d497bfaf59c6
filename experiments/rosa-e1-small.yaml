# E1 at a size that a CPU can finish.
extends: rosa-e1
data:
  size: 32
  batch_size: 16
  folds: [1]
family:
  width: 8
optim:
  lr: 1e-3
trainer:
  max_epochs: 300
sweep:
  family.depth: [2, 3, 4, 5]
