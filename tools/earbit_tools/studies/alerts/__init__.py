"""The whole job, from sound to alert, on many small emulated sites. A run is one site."""
