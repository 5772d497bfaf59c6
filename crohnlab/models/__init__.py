"""Plain networks, which know nothing about Lightning."""
