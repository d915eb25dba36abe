"""What the tokenizers know about writing systems."""

# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, kana and their iteration marks, and Han.
UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3031, 0x3035),
    (0x3040, 0x30FF),
    (0x31F0, 0x31FF),
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
    (0x20000, 0x323AF),
)


def is_unspaced(letter: str) -> bool:
    return not letter.isdecimal() and any(low <= ord(letter) <= high for low, high in UNSPACED_RANGES)
