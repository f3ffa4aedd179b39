"""Frames: each message follows its length, written as a varint."""

from functools import lru_cache

from priorstream._errors import InternalError, InvalidArgumentError

MAX_FRAME_BYTES = 64 << 20


@lru_cache(maxsize=4096)
def varint(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def frame(message: bytes) -> bytes:
    if len(message) > MAX_FRAME_BYTES:
        raise InvalidArgumentError(
            f"the request takes {len(message)} bytes, and the limit is {MAX_FRAME_BYTES}; "
            "send fewer rows at once, or use observe_many"
        )
    return varint(len(message)) + message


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
