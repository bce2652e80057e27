"""Kernels, support vector machines and multiple kernel learning."""
