"""Radio frames, serial lines and authentication: one source for MicroPython and CPython."""
