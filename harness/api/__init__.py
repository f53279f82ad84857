"""The public functions, a page each. The commands are thin layers over them."""
