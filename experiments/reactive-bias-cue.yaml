# For `synthesize --spurious-cue`, whose fold 1 lacks the cue that fold 2 has.
extends: human-attention
data:
  task: binary
  split: official
  folds: [1]
  size: 96
  train_size: 256
