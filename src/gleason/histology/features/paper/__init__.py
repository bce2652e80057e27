"""The shearlet paper's features, and their rivals."""
