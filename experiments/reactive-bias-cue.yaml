# The ablation for `synthesize --spurious-cue`, whose fold 1 lacks the cue that fold 2 has.
extends: reactive-bias-ablation
data:
  task: binary
  split: official
  folds: [1]
  size: 96
