"""Readers of sound, video, feature and label files, which the corpora and corruptions share."""
