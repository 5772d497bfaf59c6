# The table of Suzuki et al. (2024). Give data.root (CUB-200, 2010 or 2011) and data.masks.
# The paper gives no hyper-parameters: these are ours, and have not been run on CUB.
extends: reactive-bias
data:
  split: official
  folds: [1]
augment:
  dihedral: false
  mirror: true
optim:
  lr: 1e-4
trainer:
  max_epochs: 30
sweep:
  model.name:
    - deit_tiny_patch16_224.fb_in1k
    - deit_small_patch16_224.fb_in1k
    - deit_base_patch16_224.fb_in1k
  variant:
    plain: {reactive.bias: none}
    reactive-bias: {reactive.masks: real}
