"""From observations of any non-image space to the networks' inputs, as SB3's extractors do.

An observation is stored as one row of floats: a Dict's parts side by side, and each Discrete value
as its index.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.structs import IndexVector, Matrix, Struct


class Segment(Struct):
    """Columns that are copied, or one column that is one-hot encoded."""

    first_column: int
    first_input: int
    input_count: int
    is_one_hot: bool


class Encoder(Struct):
    segments: list[Segment]
    inputs: Matrix  # chunk × features
    # Set once a one-hot column holds a value that is out of range.
    has_invalid_value: bool
    invalid_value: float


@Kernel
def encode_observations(encoder: Encoder, observations: Matrix, rows: IndexVector) -> None:
    """Fill the encoder's inputs from the given `rows` of `observations`."""
    for segment in encoder.segments:
        first_column, input_count = segment.first_column, segment.input_count
        for n in range(rows.size):
            source = observations[rows[n]][first_column:]
            target = encoder.inputs[n][segment.first_input :]
            if segment.is_one_hot:
                for j in range(input_count):
                    target[j] = 0
                if 0 <= source[0] < input_count:
                    target[int(source[0])] = 1
                else:
                    encoder.has_invalid_value, encoder.invalid_value = True, source[0]
            else:
                for j in range(input_count):
                    target[j] = source[j]


class ObservationLayout:
    """The columns that each part of an observation takes in its row.

    Attributes:
        parts: The parts of a Dict space by key, in order. Any other space has the key None.
        columns: The columns of each part.
        class_counts: For each column, the number of values that it can take, or 0 if it is not
            one-hot encoded.
    """

    def __init__(self, space: Space) -> None:
        self.parts: Mapping[Any, Space] = (
            space.spaces if isinstance(space, spaces.Dict) else {None: space}
        )
        self.columns: dict[Any, slice] = {}
        class_counts: list[int] = []
        for key, part in self.parts.items():
            start = len(class_counts)
            class_counts += list_class_counts(part) or [0] * math.prod(part.shape or ())
            self.columns[key] = slice(start, len(class_counts))
        self.class_counts = np.array(class_counts, np.int64)
        self.width = len(class_counts)

    def split_rows(self, rows: np.ndarray) -> dict[Any, np.ndarray]:
        """A view of each part in `rows`, with the part's own shape on the last axes."""
        return {
            key: rows[..., self.columns[key]].reshape(
                rows.shape[:-1] + (part.shape or ()), copy=False
            )
            for key, part in self.parts.items()
        }

    def write_rows(self, observations: Any, rows: np.ndarray) -> None:
        """Copy `observations`, an array or a dict of arrays, into `rows`."""
        for key, columns in self.columns.items():
            target = rows[..., columns]
            part = observations if key is None else observations[key]
            target[...] = np.asarray(part).reshape(target.shape)

    def make_writer(self, rows: np.ndarray) -> Callable[[Any, Any], None]:
        """Return `write(..., observations)`, a faster `write_rows` for the space's own shape."""
        parts = self.split_rows(rows)
        if None in parts:
            return parts[None].__setitem__

        def write_parts(index: Any, observations: Any) -> None:
            for key, part in parts.items():
                part[index] = observations[key]

        return write_parts

    def make_segments(self) -> list[Segment]:
        segments: list[Segment] = []
        input_count = 0
        for column, class_count in enumerate(self.class_counts.tolist()):
            if class_count or not segments or segments[-1].is_one_hot:
                segments.append(
                    Segment(
                        first_column=column,
                        first_input=input_count,
                        input_count=0,
                        is_one_hot=class_count > 0,
                    )
                )
            segments[-1].input_count += class_count or 1
            input_count += class_count or 1
        return segments


def list_class_counts(space: Space) -> list[int]:
    """The number of values of each element of a Discrete or MultiDiscrete space; else empty."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    return space.nvec.ravel().tolist() if isinstance(space, spaces.MultiDiscrete) else []
