"""Finding plugins, and turning what users type into them."""
