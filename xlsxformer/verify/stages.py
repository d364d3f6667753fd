"""The stage that a block belongs to, by its name. All layers of a stack count as one."""

import re

_STAGES = {
    "tokens": r"tok_|tgt_|out_status$",
    "positions": r"pos_|(enc|dec)_(angle|pos|cos|sin|offset|bucket|h\d+_bias)$",
    "masks and scale": r"(enc|dec)_(mask|causal)$|attn_divisor",
    "encoder input": r"enc_(?!\d|norm|out)",
    "encoder attention": r"enc_\d+_attn",
    "encoder feed-forward": r"enc_\d+_ffn",
    "encoder output": r"enc_",
    "decoder input": r"dec_(?!\d|norm|out)",
    "decoder attention": r"dec_\d+_attn",
    "cross-attention": r"dec_\d+_cross",
    "decoder feed-forward": r"dec_\d+_ffn",
    "decoder output": r"dec_",
    "output and loss": r"out_(?!loss_after|checks)",
    "generation": r"gen_",
    "gradients": r"grad_",
    "update": r"new_w_|after_|out_loss_after",
    "lessons": r"(single|compare|plot|trace|checks?)_|out_checks",
}
ORDER = [*_STAGES, "other"]


def stage_of(name: str) -> str:
    """A name that is not of our scheme, such as a user's own, is in "other"."""
    return next((stage for stage, start in _STAGES.items() if re.match(start, name)), "other")
