import random

from earbit_protocol import lines


def test_lines_are_printable_comments_within_the_limit():
    line = lines.encode_line(lines.LINE_FRAMES, random.Random(0).randbytes(lines.MAX_PAYLOAD_BYTES))
    assert line.startswith(b"#")
    assert line[:-1].decode("ascii").isprintable()
    assert len(line) < lines.MAX_LINE_BYTES


def test_every_line_is_found_among_noise_however_the_stream_is_cut():
    rng = random.Random(1)
    payloads = [rng.randbytes(rng.randrange(361)) for _ in range(300)]
    stream = b""
    for payload in payloads:
        line = lines.encode_line(b"F", payload)
        torn = line[: rng.randrange(len(line) - 1)]
        stream += rng.randbytes(rng.randrange(900)) + torn + line.replace(b"\n", b"\r\n")
    splitter, found, at = lines.LineSplitter(), [], 0
    while at < len(stream):
        step = rng.randint(1, 700)
        found += filter(None, map(lines.decode_line, splitter.feed(stream[at : at + step])))
        at += step
    assert found == [(b"F", payload) for payload in payloads]


def test_any_changed_character_fails_the_checksum():
    line = lines.encode_line(b"D", b"twenty bytes of data")
    for at in range(len(line) - 1):
        assert lines.decode_line(line[:at] + bytes([line[at] ^ 1]) + line[at + 1 :]) is None


def test_a_stream_without_line_ends_is_not_kept():
    splitter = lines.LineSplitter()
    for _ in range(100):
        assert splitter.feed(b"x" * 10_000) == []
    assert len(splitter.feed(b"\n")[0]) == lines.MAX_LINE_BYTES


def test_payload_parsers_take_any_bytes():
    rng = random.Random(2)
    for _ in range(5000):
        payload = bytes([1, rng.randrange(3)]) + rng.randbytes(rng.randrange(60))
        assert sum(2 + len(frame) for frame, _ in lines.unpack_heard(payload)) >= len(payload) - 1
        hello = lines.unpack_hello(payload)
        assert hello is None or lines.pack_hello(hello) == payload
