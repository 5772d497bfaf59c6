# The CPU recipe: a short fixed schedule, so it needs no validation and trains on 80%.
data:
  size: 160
  validation: 0
model:
  name: efficientnet_b0.ra_in1k
optim:
  lr: 2e-3
  schedule: one-cycle
trainer:
  max_epochs: 6
evaluation:
  dihedral: true
