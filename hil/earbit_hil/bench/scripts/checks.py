"""Measurements that only the board itself can make."""

from os import urandom
from struct import unpack
from time import sleep_ms, ticks_diff, ticks_ms, ticks_us

from earbit import (
    NONCE_BYTES,
    EnergyDetector,
    config_key,
    join_record,
    load_config,
    make_board,
    make_detector,
    read_beacon,
)

config = load_config()
_SETTINGS = dict(config["settings"], round_ms=config["round_ms"], options=config["options"])
_ANSWER_MS = 250  # as long as a mote listens


def on_board(check, *arguments):
    board = make_board(config)
    try:
        return check(board, *arguments)
    finally:
        board.close()


def _blocks(board, duration_ms):
    began = ticks_ms()
    while ticks_diff(ticks_ms(), began) < duration_ms:
        board.feed_watchdog()
        block = board.microphone.read(4)
        if block:
            yield block


def _settle(board):
    board.microphone.start()
    for _ in _blocks(board, 1000):
        pass


def _join():
    return join_record(config_key(config, "beacon_key"), 0, 0, urandom(NONCE_BYTES))


def exchanges(board, count):
    """Send single frames, and time the beacon that answers each; None where none came."""
    radio, key, delays_ms = board.radio, config_key(config, "beacon_key"), []
    for _ in range(count):
        board.feed_watchdog()
        radio.start()
        radio.send(_join())
        sent, delay_ms = ticks_ms(), None
        while delay_ms is None and ticks_diff(ticks_ms(), sent) < _ANSWER_MS:
            heard = radio.receive()
            if heard and read_beacon(key, heard[0]):
                delay_ms = ticks_diff(heard[2], sent)
            sleep_ms(1)
        radio.stop()
        delays_ms.append(delay_ms)
    return delays_ms


def block_times(board):
    """The detector's mean time for a block and its time for a decision, in microseconds."""
    detector = make_detector(_SETTINGS)
    _settle(board)
    spent_us = count = 0
    for block in _blocks(board, 1000):
        began = ticks_us()
        detector.feed(block)
        spent_us += ticks_diff(ticks_us(), began)
        count += 1
    began = ticks_us()
    detector.decide()
    return spent_us // count, ticks_diff(ticks_us(), began), board.microphone.lost


def levels(board):
    """Pairs of levels: with the radio off, and with it started and sending as a mote does."""
    detector, pairs = EnergyDetector(_SETTINGS), []
    _settle(board)
    if "lora" in config:  # it has to earn the airtime first
        profile = board.radio.profile
        for _ in _blocks(board, 4 * profile.airtime_us(len(_join())) / profile.duty_cycle / 1000):
            pass
    for _ in range(3):
        pair = []
        for sending in False, True:
            if sending:
                board.radio.start()
                for _ in range(getattr(board.radio, "copies", 1)):
                    board.radio.send(_join())
                if "lora" not in config:  # whose frame has only just begun
                    board.radio.stop()
            for block in _blocks(board, 400):
                detector.feed(block)
            board.radio.stop()
            detector.decide()
            pair.append(detector.level_db)
        pairs.append(pair)
    return pairs, board.microphone.lost


def i2s_slots():
    """The span of the samples in the left and the right slot, as shares of full scale."""
    from machine import I2S, Pin

    pins = {name: Pin(config["pins"][name]) for name in ("sck", "ws", "sd")}
    bus = I2S(0, mode=I2S.RX, bits=32, format=I2S.STEREO, rate=16000, ibuf=8192, **pins)
    block = bytearray(2048)
    try:
        for _ in range(64):
            bus.readinto(block)
    finally:
        bus.deinit()
    samples = unpack("<512i", block)
    slots = ([samples[index] for index in range(slot, 512, 2)] for slot in (0, 1))
    return [(max(slot) - min(slot)) / 2**32 for slot in slots]
