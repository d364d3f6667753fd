"""The key that adds the sheet Why."""

from collections.abc import Iterator
from typing import Annotated

from xlsxformer.spec.keys import Use
from xlsxformer.transformer.keys import ModelKeys


class ExplainKeys(ModelKeys):
    explain: Annotated[bool, Use.RUN] = False

    @property
    def text_inputs(self) -> tuple[str, ...]:
        return (*super().text_inputs, "in_watch")

    @property
    def passes(self) -> int:
        """One more on the second text, and one with the patch."""
        return super().passes + (2 if self.explain else 0)

    @property
    def passes_over_steps(self) -> int:
        """Both of those go on with the generated tokens."""
        return super().passes_over_steps + (2 if self.explain else 0)

    @property
    def has_ffn_switches(self) -> bool:
        return self.explain

    @property
    def skips_ended_steps(self) -> bool:
        """Any step can be explained."""
        return super().skips_ended_steps and not self.explain

    @property
    def has_sublayer_lens(self) -> bool:
        """Whether the lens looks after each sublayer. One layer would give it only two points."""
        return self.layers_in("dec") == 1

    def why_unread(self, key: str) -> str:
        if key != "other_text" or not self.has_logits:
            return super().why_unread(key)
        return "this workbook reads only one text. Leave it out, or add --explain to patch from it."

    def why_no_exercises(self) -> str:
        if not self.explain:
            return super().why_no_exercises()
        return (
            "explain: its further runs of the model would give an exercise's answers away. "
            "Leave out --explain, or use --set explain=false."
        )

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.explain and not self.generates:
            yield (
                "explain: it explains a token that a model generates, and this one "
                "generates none. Leave out --explain, or use a model such as translate or gpt."
            )
        if self.explain and self.layout == "compact":
            yield (
                "explain: the compact layout has no room for it. "
                'Leave out --explain, or use layout = "sheets".'
            )
