"""H&E images: reading, tissue, stains, features and slides."""
