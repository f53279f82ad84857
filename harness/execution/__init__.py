"""Running tasks: the cache, the workers, and the versions of the code that they share."""
