out: runs/quick-grouped
seed: 0
data:
  root: null
  manifest: null
  readings: null
  readers: null
  masks: null
  boxes: null
  columns:
    image: null
    patient: null
    video: null
    group: null
    fold: null
    mask: null
  pattern: null
  ids: auto
  map: {}
  labels: label
  keep_inconclusive: false
  permute_labels: false
  classes: null
  negative: null
  task: multiclass
  split: grouped
  folds_by: null
  split_seed: 0
  n_folds: 5
  folds: null
  validation: 0.0
  holdout: 0.0
  train_size: null
  size: 160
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
  transform:
    class_path: null
    init_args: {}
model:
  kind: classifier
  name: efficientnet_b0.ra_in1k
  class_path: null
  init_args: {}
  pretrained: true
  weights: null
  mean: null
  std: null
  freeze: null
  dropout: 0.0
  final: false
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
guidance:
  weight: 1.0
  masks: real
  layer: null
family:
  depth: 2
  width: 32
  batch_norm: true
  segmentation: 0.0
optim:
  name: adamw
  lr: 0.002
  weight_decay: 0.01
  schedule: one-cycle
  layer_decay: null
  loss:
    class_path: null
    init_args: {}
  label_smoothing: 0.0
  balance: 0.0
  average: 0.0
  monitor: loss
  patience: null
  stop_loss: null
trainer:
  max_epochs: 6
  max_steps: -1
  max_time: null
  accelerator: auto
  devices: 1
  num_nodes: 1
  parallel_folds: null
  precision: auto
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  sync_batchnorm: false
  fast_dev_run: false
  detect_anomaly: false
  limit_train_batches: null
  limit_val_batches: null
  num_sanity_val_steps: 0
  deterministic: true
  log_every_n_steps: 10
  enable_progress_bar: true
  enable_model_summary: false
  profiler: null
  callbacks: []
evaluation:
  dihedral: true
  rule: threshold
  threshold: 0.5
  sensitivity: 0.95
saliency:
  frames: 0
  images: null
  methods: null
  target: predicted
  layer: null
  schedule: every
  size: 64
wandb:
  mode: null
  project: crohnlab
  entity: null
  group: null
  images: false
