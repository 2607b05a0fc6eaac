"""The air, and the radio hardware that uses it."""
