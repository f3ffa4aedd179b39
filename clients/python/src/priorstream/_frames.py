"""Frames, and fields written by hand for the bulk path.

A frame is a message after its length, as a varint. A message is its fields one after another, so
one can be added to a serialised message by appending it.
"""

from functools import lru_cache

from priorstream._errors import InternalError, InvalidArgumentError

MAX_FRAME_BYTES = 64 << 20


def varint(value: int) -> bytes:
    groups = []
    while value >= 0x80:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    groups.append(value)
    return bytes(groups)


# Tags and sizes repeat; ids and sequence numbers do not.
_common_varint = lru_cache(maxsize=1024)(varint)


def integer_field(number: int, value: int) -> bytes:
    return _common_varint(number << 3) + varint(value)


@lru_cache(maxsize=1024)
def field_header(number: int, size: int) -> bytes:
    """What comes before `size` bytes of a string, a message or a packed array."""
    return varint(number << 3 | 2) + varint(size)


def frame(message: bytes) -> bytes:
    if len(message) > MAX_FRAME_BYTES:
        raise InvalidArgumentError(
            f"the request takes {len(message)} bytes, and the limit is {MAX_FRAME_BYTES}; "
            "send fewer rows at once, or use observe_many"
        )
    return _common_varint(len(message)) + message


def take_messages(buffer: bytearray) -> list[bytes]:
    """Removes the whole frames from the front of `buffer`, and returns their messages."""
    messages = []
    taken = size = shift = position = 0
    while position < len(buffer):
        byte = buffer[position]
        position += 1
        size |= (byte & 0x7F) << shift
        shift += 7
        if size > MAX_FRAME_BYTES or shift > 70:
            raise InternalError("the reply is not a frame: is this priorstream's --listen address?")
        if byte < 0x80:
            if position + size > len(buffer):
                break
            messages.append(bytes(buffer[position : position + size]))
            taken = position = position + size
            size = shift = 0
    del buffer[:taken]
    return messages
