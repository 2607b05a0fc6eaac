"""The records that a board holds until a neighbour has acknowledged them."""


class Backlog:
    def __init__(self, most: int, life_cycles: int) -> None:
        self.records: list[bytes] = []  # oldest first
        self._cycles: list[int] = []  # for which each may still be held
        self._most = most
        self._life_cycles = life_cycles

    def has_room(self, count: int) -> bool:
        return len(self.records) + count <= self._most

    def add(self, record: bytes) -> None:
        """If it is full, the oldest gives way."""
        if record not in self.records:
            if not self.has_room(1):
                self.remove(self.records[0])
            self.records.append(record)
            self._cycles.append(self._life_cycles)

    def remove(self, record: bytes) -> bool:
        if record not in self.records:
            return False
        index = self.records.index(record)
        del self.records[index], self._cycles[index]
        return True

    def age(self) -> None:
        """Once a cycle."""
        while self._cycles and self._cycles[0] <= 1:
            self.remove(self.records[0])
        self._cycles = [left - 1 for left in self._cycles]


def fill_frame(records: list[bytes], room_bytes: int) -> list[bytes]:
    """Those that fit, by their order."""
    chosen = []
    for record in records:
        if len(record) <= room_bytes:
            chosen.append(record)
            room_bytes -= len(record)
    return chosen
