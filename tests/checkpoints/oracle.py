"""What Transformers computes from a checkpoint, for the fixtures and for the benchmark."""

import json
from pathlib import Path

import numpy as np


def transformers_results(folder, text, target, steps):
    """Arrays by the name of the block that must hold them. They have no rows of padding."""
    import torch
    import transformers as hf

    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(text, return_tensors="pt").input_ids
    config = hf.AutoConfig.from_pretrained(folder)
    greedy = {"do_sample": False, "num_beams": 1, "max_new_tokens": steps}
    greedy["attention_mask"] = torch.ones_like(ids)

    def load(kind, **options):
        return kind.from_pretrained(folder, dtype=torch.float64, **options)

    with torch.no_grad():
        if config.model_type == "bert":
            model, loaded = load(hf.AutoModel, output_loading_info=True)
            output = model(ids)
            has_pooler = "pooler.dense.weight" not in loaded["missing_keys"]
            vector = sentence_vector(Path(folder), output, has_pooler)
            results = {"enc_out": output.last_hidden_state[0], "out_vector": vector}
        elif config.is_encoder_decoder:
            model = load(hf.AutoModelForSeq2SeqLM)
            output = model(ids, labels=tokenizer(target, return_tensors="pt").input_ids)
            results = {
                "enc_out": output.encoder_last_hidden_state[0],
                "out_logits": output.logits[0],
                "out_next_logits": output.logits[0, :1].T,
                "out_loss": output.loss.reshape(1, 1),
                "gen_ids": model.generate(ids, **greedy)[0, 1:],
            }
        else:
            # The grouped product of Mixtral's experts has no float64.
            model = load(hf.AutoModelForCausalLM, experts_implementation="eager")
            output = model(ids, labels=ids)
            results = {
                "out_logits": output.logits[0],
                "out_next_logits": output.logits[0, -1:].T,
                "out_loss": output.loss.reshape(1, 1),
                "gen_ids": model.generate(ids, **greedy)[0, ids.shape[1] :],
            }
    arrays = {name: tensor.numpy() for name, tensor in results.items()}
    if "gen_ids" in arrays:
        ending = arrays["gen_ids"][-1] in np.ravel(model.generation_config.eos_token_id)
        arrays["out_text"] = np.array(tokenizer.decode(arrays["gen_ids"][: -1 if ending else None]))
    return arrays | {"tok_ids": ids[0].numpy()}


def differences(blocks, expected):
    """For each block of numbers, its largest distance from Transformers' result."""
    distances = {}
    for name, theirs in expected.items():
        if name != "out_text":
            theirs = theirs.reshape(len(theirs), -1)
            ours = np.asarray(blocks[name])
            if ours.shape[1] != theirs.shape[1]:  # too wide for a sheet, so written transposed
                ours = ours.T
            distances[name] = float(np.abs(ours[: len(theirs)].astype(float) - theirs).max())
    return distances


def sentence_vector(folder, output, has_pooler):
    hidden = output.last_hidden_state[0]
    mean = hidden.mean(0, keepdim=True)
    if not (folder / "modules.json").exists():
        return output.pooler_output if has_pooler else mean
    pooling = json.loads((folder / "1_Pooling/config.json").read_text())
    vector = hidden[:1] if pooling["pooling_mode_cls_token"] else mean
    return (
        vector / vector.norm() if "Normalize" in (folder / "modules.json").read_text() else vector
    )
