"""Typed signals, and the contracts that plugins implement."""
