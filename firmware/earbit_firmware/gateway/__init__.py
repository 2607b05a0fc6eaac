"""The gateway's program."""
