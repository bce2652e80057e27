"""Readers of volumes and masks."""
