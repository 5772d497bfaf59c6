"""The ways to score a map against gaze, by name."""

FAST_METRICS = ("nss", "cc")
DENSE_METRICS = ("sim", "kl", "auc_judd", "auc_shuffled", "information_gain")
GAZE_METRICS = (*FAST_METRICS, *DENSE_METRICS)
