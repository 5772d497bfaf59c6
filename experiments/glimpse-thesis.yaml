# Vallée (2022), section 3.1: four glimpses of 80 px into VGG16 with batch norm, and patience 50.
# The thesis gives no number of copies, spread, width or learning rate: those are ours.
extends: resnet34
model:
  kind: glimpse
  name: vgg16_bn.tv_in1k
glimpse:
  stage: 4
  copies: 8
  batch_norm: per-look
optim:
  lr: 3e-4
trainer:
  gradient_clip_val: 2
