"""Comparing embeddings. Each is a unit vector of 32-bit floats, as bytes."""

import heapq
import operator

from stretto.core.extras import is_installed


class VectorSet:
    """Vectors of one size in memory, each with the serial of its text, for finding those nearest to another."""

    def __init__(self) -> None:
        self._serials: list[int] = []
        self._data = bytearray()

    def add(self, serial: int, vector: bytes) -> None:
        self._serials.append(serial)
        self._data += vector

    def fits(self, vector: bytes) -> bool:
        """Whether it has the size of those that are here."""
        return len(self._data) == len(vector) * len(self._serials)

    def nearest(self, vector: bytes, most: int) -> dict[int, float]:
        """Serials and their cosines, in no order. A plain install has no NumPy, which is only faster."""
        search = self._nearest_with_numpy if is_installed("numpy") else self._nearest_in_python
        return search(vector, most)

    def _nearest_with_numpy(self, vector: bytes, most: int) -> dict[int, float]:
        import numpy as np

        matrix = np.frombuffer(self._data, np.float32).reshape(len(self._serials), -1)
        cosines = np.einsum("ij,j->i", matrix, np.frombuffer(vector, np.float32))
        best = np.argpartition(-cosines, min(most, len(cosines) - 1))[:most]
        return {self._serials[at]: float(cosines[at]) for at in best}

    def _nearest_in_python(self, vector: bytes, most: int) -> dict[int, float]:
        asked = memoryview(vector).cast("f").tolist()
        size = len(asked)
        cosines = {}
        with memoryview(self._data).cast("f") as numbers:
            for at, serial in enumerate(self._serials):
                cosines[serial] = sum(map(operator.mul, asked, numbers[at * size : (at + 1) * size]))
        return dict(heapq.nlargest(most, cosines.items(), key=operator.itemgetter(1)))
