# What each part adds. Every variant trains for the same two stages.
extends: reactive-bias
sweep:
  variant:
    plain: {reactive.bias: none}
    stage1-only: {reactive.bias: static}
    real-masks: {reactive.masks: real}
    ones: {reactive.masks: ones}
    shuffled-masks: {reactive.masks: shuffled}
  seed: [0, 1, 2]
