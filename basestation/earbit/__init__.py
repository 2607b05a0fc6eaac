"""Locate and track a sound source from one bit per mote."""
