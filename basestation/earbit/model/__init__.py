"""The things that every part speaks of: layouts, rounds, fixes, incidents and the fleet."""
