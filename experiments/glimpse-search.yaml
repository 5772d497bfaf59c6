# Does the policy learn? For `synthesize --fine-lesions`, whose spots must be seen close up.
data:
  size: 96
  validation: 0
  folds: [1]
model:
  kind: glimpse
  name: resnet18.tv_in1k
glimpse:
  size: 16
  stage: 0
  periphery: true
  steps: 1
  min_zoom: 0.08  # the first glimpses must be close enough to see stripes, or zoom collapses to 1
  width: 128
  backbone_lr: 1
optim:
  lr: 2e-3
  schedule: one-cycle
trainer:
  max_epochs: 25
  gradient_clip_val: 2
sweep:
  glimpse.policy: [learned, random, whole]
  seed: [0, 1, 2]
