"""Runs the mote with injected samples. A `1` on the serial port turns the sound on, a `0` off."""

import select
import sys
from random import randrange

from earbit import Mote, make_board, supervise


class InjectedMicrophone:
    """The real microphone still sets the pace, so that timing and DMA are as in use."""

    def __init__(self, microphone):
        self.lost = False
        self._microphone = microphone
        self._poller = select.poll()
        self._poller.register(sys.stdin, select.POLLIN)
        with open("injected.raw", "rb") as file:  # blocks of background, then as many with sound
            self._blocks = [bytearray(block) for block in iter_blocks(file)]
        self._sounding = 0

    def start(self):
        self._microphone.start()
        self.time = self._microphone.time

    def stop(self):
        self._microphone.stop()

    def read(self, wait_ms):
        microphone = self._microphone
        if microphone.read(wait_ms) is None:
            return None
        self.time, self.lost, microphone.lost = microphone.time, microphone.lost, False
        if self._poller.poll(0):
            self._sounding = sys.stdin.buffer.read(1) == b"1"
        half = len(self._blocks) // 2
        return self._blocks[half * self._sounding + randrange(half)]


def iter_blocks(file):
    while block := file.read(512):
        yield block


def make_injected_board(config):
    board = make_board(config)
    board.microphone = InjectedMicrophone(board.microphone)
    return board


supervise(make_injected_board, Mote)
