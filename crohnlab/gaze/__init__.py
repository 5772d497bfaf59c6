"""Eye-tracking studies, and how well maps agree with them."""
