"""Filtered images."""
