"""Encodes images as changes to the image before, in the format that schema.proto describes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_api.compiled import kernel
from earthdog_api.images import HEADER_COUNTS

NO_CHANGE = bytes(2 * HEADER_COUNTS)


def encode_changes(
    sent: NDArray[np.int16], images: NDArray[np.int16], slots: NDArray[np.intp]
) -> NDArray[Any]:
    """The column of changes from `sent[slots]` to `images[slots]`, after which they are equal."""
    counts, ends = _encode(sent, images, slots)
    data, offsets = counts.astype("<i2", copy=False).tobytes(), (2 * ends).tolist()
    pieces = (data[offsets[n] : offsets[n + 1]] for n in range(len(slots)))
    return np.fromiter(pieces, object, len(slots))


@kernel
def _changed_rectangle(old: NDArray[np.int16], new: NDArray[np.int16]) -> tuple[int, int, int, int]:
    top, bottom, by_column = 0, 0, np.zeros(new.shape[1], np.int16)
    for row in range(new.shape[0]):
        old_row, new_row, differs = old[row], new[row], np.int16(0)
        for column in range(len(new_row)):
            differs |= old_row[column] ^ new_row[column]
        if differs:
            top, bottom = top if bottom else row, row + 1
            for column in range(len(new_row)):
                by_column[column] |= old_row[column] ^ new_row[column]
    columns = np.flatnonzero(by_column)
    if not bottom:
        return 0, 0, 0, 0
    return top, columns[0], bottom - top, columns[-1] + 1 - columns[0]


@kernel
def _encode(
    sent: NDArray[np.int16], images: NDArray[np.int16], slots: NDArray[np.intp]
) -> tuple[NDArray[np.int16], NDArray[np.int64]]:
    rectangles = [_changed_rectangle(sent[slot], images[slot]) for slot in slots]
    ends = np.zeros(len(slots) + 1, np.int64)
    for n, (_, _, rows, columns) in enumerate(rectangles):
        ends[n + 1] = ends[n] + HEADER_COUNTS + rows * columns
    counts = np.empty(ends[-1], np.int16)
    for n, (top, left, rows, columns) in enumerate(rectangles):
        for k in range(HEADER_COUNTS):
            counts[ends[n] + k] = rectangles[n][k]
        for i in range(rows):
            out = counts[ends[n] + HEADER_COUNTS + i * columns :]
            old, new = sent[slots[n], top + i, left:], images[slots[n], top + i, left:]
            for j in range(columns):
                out[j], old[j] = new[j] - old[j], new[j]
    return counts, ends
