"""A frame as the data of a BLE advertisement: one manufacturer element."""

_MANUFACTURER = b"\xff\xff\xff"  # the element's type, then the company id kept for tests


def advert_data(frame: bytes) -> bytes:
    return bytes([len(frame) + len(_MANUFACTURER)]) + _MANUFACTURER + frame


def advert_frame(data: bytes) -> bytes | None:
    """The frame in an advertisement's data, or None if it is some other device's."""
    if data[1:4] != _MANUFACTURER or data[0] != len(data) - 1:
        return None
    return data[4:]
