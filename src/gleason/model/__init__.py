"""From cohorts to a trained grader, and its file."""
