"""Learners and what surrounds them: arrays in, arrays out."""
