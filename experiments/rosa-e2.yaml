# Rosa (2023), E2: batch norm and dropout, 60/20/20, and patience 30.
extends: rosa-e1
data:
  validation: 0.2
model:
  dropout: 0.25
family:
  batch_norm: true
optim:
  stop_loss: null
  patience: 30
