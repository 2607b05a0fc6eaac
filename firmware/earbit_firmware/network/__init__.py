"""A mote on the air: joining, keeping time, and sending."""
