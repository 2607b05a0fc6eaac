"""How sound and radio travel. The planner, the emulator and the studies share these."""
