"""The I/O under the station: serial ports, pyserial URLs and MQTT bridges."""
