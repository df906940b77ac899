"""Makes text safe to put on a terminal."""

_DIRECTION_CONTROLS = [0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_STAND_INS = {
    **{code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"},  # control pictures: ␛, ␍
    0x7F: 0x2421,
    **dict.fromkeys([*range(0x80, 0xA0), 0x2028, 0x2029, *_DIRECTION_CONTROLS], ord("�")),
}


def literal(text: str) -> str:
    """Swaps each character that a terminal would obey for one that it shows. Offsets stay the same."""
    return text.translate(_STAND_INS)
