"""The inside of an emulated board. This package runs on MicroPython, not on CPython.

It replaces the modules that touch hardware with models, mounts the board's flash and then starts
the board's own files. The host imports only `wire`.
"""
