"""Drivers for the nRF52840, whose microphone and radio are reached through registers."""
