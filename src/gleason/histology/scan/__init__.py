"""Dividing a slide into tiles and measuring them."""
