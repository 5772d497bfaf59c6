"""The experiment schema, and loading it from YAML and overrides."""
