"""Coordinates, and the map files that hold them."""
