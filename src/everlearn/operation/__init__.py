"""Learning unattended: taking turns, no double learning, a forgetting guard, resuming and undo."""
