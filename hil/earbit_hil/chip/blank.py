"""Imported once for each modelled module: MicroPython has no other way to make a module."""
