"""The host's side of the protocol: who is alive, what they said, keys and the downlink."""
