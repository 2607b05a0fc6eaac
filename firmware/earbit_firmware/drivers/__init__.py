"""The hardware of each family of boards, behind `earbit_firmware.interfaces`."""
