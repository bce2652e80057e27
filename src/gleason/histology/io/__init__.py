"""Readers of images, slides and annotations."""
