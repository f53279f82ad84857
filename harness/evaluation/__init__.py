"""From evidence to result rows: providers of evidence, fitting and deciding."""
