"""What to rehearse: bounded stores of rows or prototypes."""
