"""The test bench: one pytest suite for emulated and real boards. `earbit hil` runs it."""
