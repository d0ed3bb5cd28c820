"""Learning methods. They see arrays only, never files or frames."""
