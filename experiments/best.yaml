# The recipe that did best on grouped validation: see docs/results.md.
extends: quick
data:
  size: 224
  start_size: 128
trainer:
  max_epochs: 14
