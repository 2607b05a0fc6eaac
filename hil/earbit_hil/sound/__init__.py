"""The ways from a source to a microphone. `earbit_hil.field` uses them."""
