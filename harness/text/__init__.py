"""Transcripts: how they are normalised, and how their errors are counted."""
