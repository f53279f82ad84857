"""Systems, suites and reproductions."""
