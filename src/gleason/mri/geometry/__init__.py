"""Volumes and outlines in physical space."""
