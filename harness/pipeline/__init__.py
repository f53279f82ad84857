"""From recordings to trained recognisers: corrupted signals, features and training."""
