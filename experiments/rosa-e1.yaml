# Rosa (2023), E1: breast ultrasound from a manifest, with no regularisation, to a loss of 0.01.
# Four seeds of five folds stand for Rosa's twenty runs on different splits.
data:
  size: 256
  batch_size: 2
  validation: 0
augment:
  dihedral: false
model:
  kind: vgg-unet
  pretrained: false
family:
  batch_norm: false
optim:
  name: adam
  lr: 1e-5
  weight_decay: 0
  stop_loss: 0.01
trainer:
  max_epochs: 2000
sweep:
  family.depth: [2, 3, 4, 5, 6, 7, 8]
  seed: [0, 1, 2, 3]
