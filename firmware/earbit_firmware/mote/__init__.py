"""The mote's program."""
