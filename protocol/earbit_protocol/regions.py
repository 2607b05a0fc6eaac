"""What the law lets a LoRa radio do without a licence, and the channel that Earbit takes there."""


class Region:
    """`duty_cycle` is the share of any hour in which one sender may send.

    `spreading_factor` is the usual one, which gives a symbol of 1.024 ms at that bandwidth.
    """

    def __init__(
        self,
        frequency_hz: int,
        bandwidth_hz: int,
        spreading_factor: int,
        most_dbm: int,
        duty_cycle: float,
    ) -> None:
        self.frequency_hz, self.bandwidth_hz = frequency_hz, bandwidth_hz
        self.spreading_factor = spreading_factor
        self.most_dbm, self.duty_cycle = most_dbm, duty_cycle


REGIONS = {
    # ETSI EN 300 220-2: 869.4 to 869.65 MHz has 500 mW and 10%, where most of the band has 1%.
    "EU868": Region(869_525_000, 125_000, 7, 27, 0.1),
    # 47 CFR 15.247: a sender that does not hop needs 500 kHz. This is between LoRaWAN's channels.
    "US915": Region(917_500_000, 500_000, 9, 30, 1),
    # The LIPD class licence gives 1 W from 915 to 928 MHz. This too is between LoRaWAN's channels.
    "AU915": Region(922_500_000, 125_000, 7, 30, 1),
    # G.S.R. 853(E) of 2021: 25 mW and 1%. It allows more only with adaptive power control.
    "IN865": Region(866_100_000, 125_000, 7, 14, 0.01),
}
# LoRaWAN's other regions, and the rule of each that the firmware cannot keep.
UNMET_RULES = {
    "AS923": "its countries differ, and Japan asks for listening before each frame",
    "JP920": "it asks for listening for any signal before each frame",
    "KR920": "it asks for listening for any signal before each frame",
    "CN470": "the supported boards are not built for 470 MHz",
    "EU433": "the supported boards are not built for 433 MHz",
}


def find_region(name: str) -> Region:
    if name in UNMET_RULES:
        raise ValueError("Earbit cannot keep the rules of " + name + ": " + UNMET_RULES[name])
    if name not in REGIONS:
        raise ValueError("the region must be one of " + ", ".join(REGIONS))
    return REGIONS[name]
