"""An emulated board as the host sees it. `earbit_hil.chip` is its inside."""
