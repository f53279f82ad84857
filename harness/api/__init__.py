"""The public functions, in a file for each command. The commands are thin layers over them."""
