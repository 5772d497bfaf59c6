# A vision transformer, fine-tuned with layer decay. docs/results.md says how it was chosen.
data:
  size: 224
  start_size: 128
  batch_size: 16
  validation: 0
model:
  name: vit_small_patch14_dinov2.lvd142m
  init_args:
    global_pool: avgmax # a small lesion shows in the peak of the patches, and hardly in their mean
    fc_norm: false # keeps the pretrained last norm
    dynamic_img_size: true # these two let the frames grow
    dynamic_img_pad: true
optim:
  lr: 1e-4
  layer_decay: 0.85
  weight_decay: 0.05
  schedule: one-cycle
  label_smoothing: 0.05
  average: 0.98
trainer:
  max_epochs: 4
  gradient_clip_val: 1
