"""The motes' own detectors on the host, over recordings and tables of readings."""
