"""Seeded texts that try a tokenizer hard. The benchmarks use them too."""

import random

HOSTILE = (
    *(
        "=1+1",
        "*",
        "?",
        "~*",
        "TRUE",
        "false",
        "007",
        "1e5",
        "1E+9",
        "#N/A",
        "#REF!",
        "'",
        '"',
        '""',
    ),
    *("+1", "-1", "@A1", "50%", "%20", "%E9", "1/2", "12:30", "_x000D_", "&amp;", "<a>", "\\", "|"),
    *("||", "–", "→", "␣", "↵", "‹", "‹E9›", "⟦", "⟧", "\ufffd"),  # the sheets' own marks
)
WORDS = (
    *("the", "The", "THE", "subword", "tokenization", "unbelievable", "aaaaaaa", "abababab", "x"),
    *(
        "海南",
        "麒麟瓜",
        "机器学习",
        "こんにちは",
        "カタカナ",
        "안녕하세요",
        "Привет",
        "Ελλάδα",
        "مرحبا",
    ),
    *("שלום", "नमस्ते", "สวัสดี", "naïve", "Straße", "e\u0301", "İı", "𠮷", "𝒳", "ǅ", "ª"),
)
EMOJI = ("😀", "😀😀", "👍🏽", "👨\u200d👩\u200d👧", "❤\ufe0f", "🇨🇳", "1\ufe0f\u20e3")
CONTRACTIONS = tuple(
    "'" + cased
    for ending in ("s", "t", "d", "m", "ll", "ve", "re", "l", "r", "x", "ſ", "sam", "'s")
    for cased in (ending, ending.upper(), ending.title())
)
NUMBERS = ("0", "7", "42", "123", "1234", "1234567", "3.14", "1,000", "½", "²", "٣٤", "Ⅷ", "𝟗")
SPACES = (
    *(" ", " ", " ", "  ", "   ", " " * 9, "\n", "\n\n", " \n", "\n ", " \n  \n ", "\r\n", "\r"),
    *("\t", "\t\t", "\xa0", "\u3000", "\u2028", "\x0b", "\x85", "\u200b", "\ufeff", "\x1c", "\x7f"),
)
SYMBOLS = (".", ",", "!!!", "...", "();", "->", "==", "{}", "。", "，", "“", "’s", "—", "$", "_")
_KINDS = (HOSTILE, WORDS, WORDS, EMOJI, CONTRACTIONS, NUMBERS, SPACES, SPACES, SPACES, SYMBOLS)


def seeded_texts(count, seed, most_bytes=96, extra=()):
    """Each is parts drawn at random, now and then any character at all, up to a random length."""
    rng, kinds = random.Random(seed), (*_KINDS, extra) if extra else _KINDS
    for _ in range(count):
        text, room = "", max(rng.randint(1, most_bytes), rng.randint(1, most_bytes))
        while len(text.encode()) < room:
            anything = chr(rng.choice([rng.randrange(1, 0x3400), rng.randrange(0xE000, 0x20000)]))
            text += anything if rng.random() < 0.05 else rng.choice(rng.choice(kinds))
        yield text.encode()[:room].decode(errors="ignore")
