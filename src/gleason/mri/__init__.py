"""MRI lesions: reading, masks, preprocessing and radiomic features."""
