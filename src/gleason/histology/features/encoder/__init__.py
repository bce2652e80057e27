"""Embeddings by a pretrained network."""
