"""Running work: workers, the feature cache, outputs and provenance."""
