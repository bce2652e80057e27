"""Whole slides: reading, scanning into tiles, annotations, and what is written about them."""
