"""The file in which `fit` saves a model. It holds no pickle and no code."""
