"""Splits, cross-validation, metrics and the verdict."""
