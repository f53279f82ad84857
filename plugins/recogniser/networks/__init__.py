"""What the built-in networks share: their targets, their inputs, and one training loop."""
