"""Linear mixed models with crossed random intercepts."""
