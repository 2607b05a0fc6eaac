"""Runs the boards' interpreters, in virtual or real time."""
