"""The firmware's network and its rivals, in a simulator that has radios and no audio."""
