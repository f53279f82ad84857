"""A fitted rule or a whole system, put to use on new data."""
