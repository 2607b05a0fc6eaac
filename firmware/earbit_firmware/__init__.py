"""Mote and gateway programs for stock MicroPython."""
