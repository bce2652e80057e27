"""The radiomics engine: settings, filters and feature families."""
