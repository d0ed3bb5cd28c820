"""The reproduce command."""
