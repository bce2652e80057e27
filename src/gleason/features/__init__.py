"""Recipes, and from a cohort to its table of features."""
