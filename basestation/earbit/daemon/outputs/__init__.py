"""What tells others of rounds: alerts, MQTT and metrics. `daemon.audience` lists the outputs."""
