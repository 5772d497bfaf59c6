# The thesis's table 3.2: the glimpse agent on four label versions, all on the same frames.
extends: [glimpse-thesis, label-versions]
