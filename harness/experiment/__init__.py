"""From a request to predictions: plan, folds, cache and execution."""
