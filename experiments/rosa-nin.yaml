# Rosa (2023), on CIFAR-10 or SVHN from `complexity fetch`: 2,187 configurations, five times each.
# Rosa names the seven hyper-parameters but not their values: those are ours.
data:
  size: 32
  split: official
  folds: [1]
  validation: 0
augment:
  dihedral: false
model:
  kind: nin
  pretrained: false
optim:
  stop_loss: 0.01
trainer:
  max_epochs: 500
sweep:
  optim.weight_decay: [0, 1e-4, 5e-4]
  family.width: [192, 384, 768]
  data.batch_size: [32, 64, 128]
  optim.lr: [1e-3, 3e-3, 1e-2]
  model.dropout: [0, 0.25, 0.5]
  family.depth: [2, 4, 8]
  optim.name: [sgd, adam, rmsprop]
  seed: [0, 1, 2, 3, 4]
