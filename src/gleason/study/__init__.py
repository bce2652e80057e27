"""Cohorts, recipes, splits, metrics, evaluation and the trained grader."""
