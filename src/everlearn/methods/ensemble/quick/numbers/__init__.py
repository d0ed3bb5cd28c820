"""The preset `quick`, where the target is a number."""
