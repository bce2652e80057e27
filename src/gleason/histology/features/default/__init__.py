"""The default recipe's features: tissue architecture in micrometres."""
