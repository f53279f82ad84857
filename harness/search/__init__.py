"""Paths through words and grammars, and their kernels."""
