"""Trains the sound models that motes run."""
