"""One small workbook of each template. `benchmarks/conformance.py` checks them all in full."""

from unittest.mock import patch

from tests.checkpoints.tiny import FIXTURES
from tests.tokens.ranks import first_ranks

_GRADIENTS = {"lang": "zh", "backward": True}
# More layers, heads, steps or updates repeat the same kinds of cells.
_SMALL = {"layers": 1, "steps": 1, "d_model": 4, "d_ff": 4, "heads": 1}
_OPTIONS = {
    "digits": _GRADIENTS | {"settings": {"patch": 4, "layers": 1, "d_model": 4, "d_ff": 4}},
    "gpt": {"settings": _SMALL | {"steps": 2}},
    "learn": {"lang": "zh", "settings": _SMALL | {"updates": 2}},
    "linear": _GRADIENTS,
    "llama": _GRADIENTS | {"settings": _SMALL | {"heads": 2, "kv_heads": 1, "max_tokens": 4}},
    "moe": {"lang": "zh", "settings": {"steps": 1}},
    "paper": {"lang": "zh", "settings": _SMALL | {"steps": 0}},  # `learn` has its gradients
}


def small_workbook(built, template):
    if template == "tokens":
        return with_few_ranks(built)
    return built(template, **_OPTIONS.get(template, {}))


def with_few_ranks(built):
    """The template `tokens` without most of its rank table, which is nine tenths of the file."""
    with patch("tiktoken.get_encoding", first_ranks()):
        return built("tokens", settings=_SMALL | {"max_tokens": 12, "max_bytes": 16})


def checkpoint_workbook(built, family):
    settings = {"max_tokens": 6, "steps": 1, "max_bytes": 8}
    return built(FIXTURES / family, text="the cat", settings=settings)


def of_an_exercise(breaches):
    """The breaches that count there. Its products read blocks that are blank until solved."""
    return [breach for breach in breaches if "MMULT gives #VALUE!" not in breach]
