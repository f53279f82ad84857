"""Help for the authors of plugins: a scaffold to start from, and a catalogue of what exists."""
