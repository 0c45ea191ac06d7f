"""Python's side of Tensorlathe."""
