# Rosa (2023), E3: E2 with a segmentation branch. The manifest needs masks.
extends: rosa-e2
family:
  segmentation: 0.8
