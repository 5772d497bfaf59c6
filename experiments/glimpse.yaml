# The glimpse agent at a size that a CPU can train. glimpse-controls.yaml adds its two controls.
data:
  size: 320
  validation: 0
model:
  kind: glimpse
  name: resnet18.tv_in1k
glimpse:
  stage: 3
  periphery: true
  steps: 2
  copies: 2
  batch_norm: per-look
  backbone_lr: 0.2
optim:
  lr: 1e-3
  schedule: one-cycle
trainer:
  max_epochs: 12
  gradient_clip_val: 2
