"""Emulated boards, air and sound field, and the hardware-in-the-loop bench."""
