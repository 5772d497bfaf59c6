# The thesis's four label versions, small enough for the synthetic study.
extends: demo
sweep:
  version:
    phase1: {data.labels: phase1, data.task: binary}
    phase2: {data.labels: phase2, data.task: binary}
    phase3: {data.labels: phase3, data.task: binary}
    phase3-multiclass: {data.labels: phase3, data.task: multiclass}
  seed: [0, 1, 2]
