"""Feature groups of H&E tiles."""
