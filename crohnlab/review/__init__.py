"""The reading app: annotation, blind reading, consensus and assisted reading."""
