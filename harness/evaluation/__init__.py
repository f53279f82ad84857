"""From evidence to result rows: sources of evidence, fitting and deciding."""
