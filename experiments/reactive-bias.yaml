# DeiT-T with Reactive Bias, for a CPU. Masks are used where the data has them.
data:
  validation: 0
model:
  kind: reactive-bias
  name: deit_tiny_patch16_224.fb_in1k
optim:
  lr: 2e-4
  weight_decay: 0.05
  schedule: one-cycle
trainer:
  max_epochs: 3 # in each of the two stages
  gradient_clip_val: 1
