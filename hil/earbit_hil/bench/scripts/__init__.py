"""MicroPython that the bench runs on a board, beside the firmware's bundle."""
