# The thesis's four label versions, to add to any recipe. They need readings with phases.
sweep:
  version:
    phase1: {data.labels: phase1, data.task: binary}
    phase2: {data.labels: phase2, data.task: binary}
    phase3: {data.labels: phase3, data.task: binary}
    phase3-multiclass: {data.labels: phase3, data.task: multiclass}
