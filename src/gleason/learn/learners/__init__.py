"""A module for each learner that a recipe can name."""
