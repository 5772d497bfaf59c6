# Both ways of learning from masks, with their controls, on so few frames that masks could help.
extends: reactive-bias
data:
  size: 112
  batch_size: 16
  n_folds: 3
  train_size: 64
trainer:
  max_epochs: 4
sweep:
  variant:
    plain: {reactive.bias: none}
    real-masks: {reactive.masks: real}
    ones: {reactive.masks: ones}
    shuffled-masks: {reactive.masks: shuffled}
    # These have one stage, so they get the epochs of two.
    unguided: {model.kind: classifier, trainer.max_epochs: 8}
    guided: {model.kind: guided, trainer.max_epochs: 8}
    guided-shuffled: {model.kind: guided, guidance.masks: shuffled, trainer.max_epochs: 8}
  seed: [0, 1, 2]
