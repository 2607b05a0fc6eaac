"""LoRa on Semtech's SX1262, for every family of boards."""
