# Does the policy learn? For `synthesize --fine-lesions`, whose spots must be seen close up.
data:
  size: 96
  validation: 0
  folds: [1]
  batch_size: 64
model:
  kind: glimpse
  name: test_resnet
  pretrained: false
glimpse:
  size: 12
  stage: 0
  steps: 3
  copies: 4
  width: 128
  min_zoom: 0.15
  backbone_lr: 1
optim:
  lr: 3e-3
  schedule: one-cycle
trainer:
  max_epochs: 30
  gradient_clip_val: 2
  precision: 32
sweep:
  glimpse.policy: [learned, random, whole]
  seed: [0, 1, 2]
