"""What experiments run on: corpora, tables of scores, and their folds."""
