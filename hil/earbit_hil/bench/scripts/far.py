"""Runs a mote that hears no gateway, as if it stood far from the others on the desk."""

import sys

from earbit import Role, make_board, read_envelope, split_frame, supervise

_FIRST_GATEWAY = 0xF000  # as in `earbit_protocol.relaying`, whose constants no board keeps


def make_far_board(config):
    board = make_board(config)
    receive = board.radio.receive

    def receive_from_motes():
        while heard := receive():
            records = split_frame(heard[0])
            if records and read_envelope(records[0])[1] < _FIRST_GATEWAY:
                break
        return heard

    board.radio.receive = receive_from_motes
    return board


supervise(make_far_board, Role, sys.print_exception)
