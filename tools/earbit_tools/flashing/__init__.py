"""Putting firmware on boards, through the real mpremote."""
