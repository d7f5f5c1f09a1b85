"""Version 1 of the protos, and the code generated from them by `make protos`."""
