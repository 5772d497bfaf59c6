out: runs/resnet34-official-fold1
seed: 0
data:
  root: null
  manifest: null
  readings: null
  masks: null
  labels: label
  keep_inconclusive: false
  permute_labels: false
  classes: null
  negative: null
  task: multiclass
  split: official
  split_seed: 0
  n_folds: 5
  folds:
  - 1
  validation: 0.1
  holdout: 0.0
  train_size: null
  size: 320
  start_size: null
  batch_size: 32
  workers: null
  cache_dir: null
  cache_gb: 20.0
augment:
  dihedral: true
  mirror: false
  rotate: false
  colour: 0.0
model:
  kind: classifier
  name: resnet34.tv_in1k
  pretrained: true
  dropout: 0.0
  keep_initial: false
  compile: null
glimpse:
  policy: learned
  steps: 4
  size: 80
  copies: 4
  stage: 3
  width: 256
  min_zoom: 0.25
  spread: 0.3
  policy_weight: 1.0
  backbone_lr: 0.1
  batch_norm: frozen
  periphery: false
  mask_reward: 0.0
reactive:
  bias: reactive
  masks: auto
  mask_share: 0.5
  table_lr: 100.0
family:
  depth: 2
  width: 32
  batch_norm: true
  segmentation: 0.0
optim:
  name: adamw
  lr: 0.0001
  weight_decay: 0.01
  schedule: constant
  label_smoothing: 0.0
  balance: 0.0
  average: 0.0
  monitor: accuracy
  patience: 50
  stop_loss: null
trainer:
  max_epochs: 5
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto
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
  dihedral: false
  rule: top-class
  threshold: 0.5
  sensitivity: 0.95
saliency:
  frames: 0
  images: null
  methods: null
  target: predicted
  schedule: every
  size: 64
wandb:
  mode: null
  project: crohnlab
  entity: null
  group: null
  images: false
