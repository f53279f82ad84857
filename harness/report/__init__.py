"""Results for people to read: terminal tables, exports, plots and HTML."""
