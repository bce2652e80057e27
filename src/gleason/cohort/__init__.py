"""Cohorts: tables, headers, labels, folders and their checks."""
