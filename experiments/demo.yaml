# For the synthetic study. The network starts from scratch, so nothing is downloaded.
data:
  size: 64
  n_folds: 3
  batch_size: 16
model:
  name: test_resnet
  pretrained: false
optim:
  lr: 5e-3
  schedule: one-cycle
trainer:
  max_epochs: 12
