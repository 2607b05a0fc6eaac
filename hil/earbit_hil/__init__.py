"""Emulated boards, with the air and the sound between them, and the test bench.

Start at `earbit_hil.world.World`.
"""
