"""Moving a fitted classifier to another laboratory, with a few of its cases and none of the training data."""
