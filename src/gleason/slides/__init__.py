"""From a slide's tiles to its map and score. No pixel is read here."""
