"""One importer for each `model_type` of config.json."""

from pathlib import Path

from pydantic import BaseModel

from xlsxformer.errors import NoImporterError
from xlsxformer.transformer.checkpoints.config import read_json
from xlsxformer.transformer.checkpoints.families import bert, gpt2, rotary, t5
from xlsxformer.transformer.checkpoints.family import Family

FAMILIES: dict[str, type[Family]] = {
    "bert": bert.Bert,
    "distilbert": bert.DistilBert,
    "gpt2": gpt2.Gpt2,
    "gpt_neo": gpt2.GptNeo,
    "gpt_neox": rotary.GptNeox,
    "llama": rotary.Llama,
    "mistral": rotary.Mistral,
    "mixtral": rotary.Mixtral,
    "qwen2": rotary.Qwen2,
    "qwen3": rotary.Qwen3,
    "roberta": bert.Roberta,
    "t5": t5.T5,
}


class _Kind(BaseModel):
    model_type: str


def read_family(folder: Path) -> Family:
    kind = read_json(folder, "config.json", _Kind).model_type
    if kind not in FAMILIES:
        raise NoImporterError(
            f'model_type "{kind}" is not supported. Choose one of {", ".join(FAMILIES)}.'
        )
    return read_json(folder, "config.json", FAMILIES[kind])
