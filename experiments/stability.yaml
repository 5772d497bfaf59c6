# Small ResNets with a holdout, for `crohnlab stability` and `crohnlab sanity` on a CPU.
extends: quick
data:
  holdout: 0.1
model:
  name: resnet18.tv_in1k
optim:
  lr: 5e-4
trainer:
  max_epochs: 3
evaluation:
  dihedral: false
saliency:
  frames: 24
