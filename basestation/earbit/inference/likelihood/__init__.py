"""The chance of a round's bits given a source, and the machinery that searches it.

Lengths here are in mote spacings from the middle of the layout (see `area.Area`), so the same
constants serve a 20 m site and a 5 km one. A hypothesis is a column of (x, y, ln range).
"""
