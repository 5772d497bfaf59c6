# The thesis's four label versions, small enough for the synthetic study.
extends: [demo, label-versions]
sweep:
  seed: [0, 1, 2]
