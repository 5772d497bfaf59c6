# A policy has learned something only if it beats both of these.
extends: glimpse
sweep:
  glimpse.policy: [learned, random, whole]
