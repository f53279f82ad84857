"""Readers of the files that other tools write. They report what a file says, and decide nothing else."""
