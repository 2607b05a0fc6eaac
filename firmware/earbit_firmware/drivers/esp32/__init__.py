"""Drivers for the ESP32, S3, C3 and C6."""
