"""One training loop, and the normalisers, networks and strategies that plug into it."""
