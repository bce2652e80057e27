"""The files that are written for each slide."""
