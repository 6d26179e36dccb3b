"""The scalars and texts of a TensorBoard event file.

TensorBoard's own reader computes checksums in Python, which takes minutes for a thousand runs. This
one follows the record framing, and leaves the parsing of each selected record to protobuf.
"""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

lazy from google.protobuf.message import DecodeError
lazy from tensorboard.compat.proto.event_pb2 import Event

from gaesweep.storage.errors import CorruptFileError

# A record is its length, a checksum of that, the serialised event, and a checksum of that.
_HEADER, _FOOTER_SIZE = struct.Struct("<Q4x"), 4


@dataclass(frozen=True)
class EventLog:
    """The selected contents of an event file.

    Attributes:
        scalars: By tag, the steps and the values, in the order of writing.
        texts: The last text of each tag.
        seconds: The time from the first selected event to the last.
    """

    scalars: dict[str, tuple[list[int], list[float]]]
    texts: dict[str, str]
    seconds: float


def parse_events(path: Path, content: bytes, tags: Iterable[str]) -> EventLog:
    """Return the events with one of `tags` in `content`, which was read from `path`.

    A last record that a crash truncated is dropped.
    """
    scalars: dict[str, tuple[list[int], list[float]]] = {tag: ([], []) for tag in tags}
    texts, times = {}, []
    event, header_size, unpack_header = Event(), _HEADER.size, _HEADER.unpack_from
    # A search for each literal is several times faster than one for their alternation.
    positions = sorted(
        match.start() for tag in scalars for match in re.finditer(re.escape(tag.encode()), content)
    )
    start = next_offset = 0
    try:
        for position in positions:
            if position < next_offset:
                continue
            while next_offset <= position:
                start = next_offset + header_size
                next_offset = start + unpack_header(content, next_offset)[0] + _FOOTER_SIZE
            if next_offset > len(content):
                break
            event.ParseFromString(content[start : next_offset - _FOOTER_SIZE])
            times.append(event.wall_time)
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    if (series := scalars.get(value.tag)) is not None:
                        series[0].append(event.step)
                        series[1].append(value.simple_value)
                elif value.tensor.string_val:
                    texts[value.tag] = value.tensor.string_val[0].decode(errors="replace")
    except DecodeError, struct.error:
        raise CorruptFileError(path, f"expected a TensorBoard event at byte {start:,}") from None
    return EventLog(scalars, texts, times[-1] - times[0] if times else 0)
