"""The motes' detectors on the host: listening to recordings, training, and tables of readings."""
