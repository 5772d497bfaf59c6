out: runs/quick-grouped
seed: 0
data:
  root: null
  manifest: null
  readings: null
  labels: label
  keep_inconclusive: false
  classes: null
  negative: null
  task: multiclass
  split: grouped
  split_seed: 0
  n_folds: 5
  folds: null
  validation: 0.0
  holdout: 0.0
  size: 160
  batch_size: 32
  workers: null
  cache_dir: null
  cache_gb: 20.0
augment:
  dihedral: true
  rotate: false
  colour: 0.0
model:
  name: efficientnet_b0.ra_in1k
  pretrained: true
  dropout: 0.0
  compile: null
optim:
  name: adamw
  lr: 0.002
  weight_decay: 0.01
  schedule: one-cycle
  label_smoothing: 0.0
  monitor: loss
  patience: null
trainer:
  max_epochs: 6
  accelerator: auto
  devices: 1
  precision: '32'
  accumulate_grad_batches: 1
  gradient_clip_val: null
  limit_train_batches: null
  limit_val_batches: null
  num_sanity_val_steps: 0
  deterministic: true
  log_every_n_steps: 10
  enable_progress_bar: true
  enable_model_summary: false
  profiler: null
evaluation:
  dihedral: true
  rule: threshold
  threshold: 0.5
  sensitivity: 0.95
wandb:
  mode: null
  project: crohnlab
  entity: null
  group: null
  images: false
