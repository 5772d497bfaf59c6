"""Tables, figures and pages that know no feature."""
