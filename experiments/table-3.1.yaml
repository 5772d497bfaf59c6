# The thesis's table 3.1: the glimpse agent, each version on every frame that it labels.
extends: table-3.2
data:
  keep_inconclusive: true
