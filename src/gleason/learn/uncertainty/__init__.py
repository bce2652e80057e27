"""Calibration, conformal prediction sets and out-of-distribution scores."""
