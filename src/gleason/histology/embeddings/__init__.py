"""Slides that another program has embedded."""
