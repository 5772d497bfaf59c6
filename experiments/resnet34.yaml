# Vallée (2022), section 1.5: 320 px, the eight dihedral transforms, 70/10/20, patience 50, and
# the top class regrouped. The thesis gives no optimiser, rate or batch size: those are ours.
data:
  size: 320
model:
  name: resnet34.tv_in1k
optim:
  lr: 1e-4
  monitor: accuracy
  patience: 50
trainer:
  max_epochs: 500
evaluation:
  rule: top-class
