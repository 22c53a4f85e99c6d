"""The analyses, in plain typed Python."""
