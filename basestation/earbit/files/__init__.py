"""Reads and writes the files that people have: tables, positions, decisions and map formats."""
