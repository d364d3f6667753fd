"""The batched graph gives what the sheets give, one sentence at a time."""

from itertools import repeat

import numpy as np
import pytest

from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.load import load_source
from xlsxformer.train.examples import Example, endless_batches, hold_out
from xlsxformer.train.fit import Adam, Schedule, fit, rate_at
from xlsxformer.train.network import Network
from xlsxformer.transformer.model.main import build_graph

TEXTS = [("the dog sleeps", "der hund schläft"), ("a cat sees the dog", "die katze")]
PROMPTS = [("the cat sat on a mat", ""), ("a dog ran", "")]


def example(source, text, target=""):
    return Example(
        0, tuple(source.tokenizer.rows(text)), tuple(source.output_tokenizer.rows(target))
    )


@pytest.mark.parametrize(
    ("template", "settings"),
    [
        ("paper", {"layers": 1}),
        ("paper", {"layers": 1, "positions": "relative", "scoring": "additive"}),
        ("paper", {"layers": 1, "positions": "learned", "tied_embeddings": True, "norm": "before"}),
        ("llama", {"shift_text": True, "window": 3, "qk_norm": True}),
        ("llama", {"experts": 3, "mask_value": -1e100}),
        ("llama", {"positions": "learned", "tied_embeddings": True, "activation": "gelu"}),
    ],
)
def test_a_batchs_gradient_is_the_mean_of_the_sheets(template, settings):
    lines = TEXTS if template == "paper" else PROMPTS
    settings = settings | {"steps": 0}
    source = load_source(template, settings)
    loss, gradients = Network(source).gradients(
        source.weights, [example(source, *x) for x in lines]
    )

    graph = build_graph(load_source(template, settings | {"backward": True}))
    typed = np.array(lines, object)[:, :, None, None]
    sheets = [run(graph.order, {"in_text": text, "in_target": target}) for text, target in typed]
    tokens = [values["out_scored_count"].item() for values in sheets]

    def mean(name):
        return np.average([values[name] for values in sheets], axis=0, weights=tokens)

    assert loss == pytest.approx(mean("out_loss").item(), rel=1e-5)
    assert gradients.keys() == source.weights.keys()
    for name, gradient in gradients.items():  # to float32's precision
        np.testing.assert_allclose(gradient, mean(f"grad_{name}"), 1e-4, 1e-5, err_msg=name)


def test_exact_match_is_what_the_sheets_generate():
    source = load_source("translate", {"text": "他爱我", "steps": 6})
    network, outcomes = Network(source), set()
    generated = evaluate(build_graph(source))["out_text"]
    for target in ("he loves me", "he loves", "he loves me at home", "she loves me"):
        scores = network.score(source.weights, [example(source, source.spec.text, target)])
        assert scores.exact_match == (generated.item() == target)
        outcomes.add(scores.exact_match)
    assert outcomes == {0, 1}


def test_an_answer_longer_than_the_steps_is_no_match():
    source = load_source("translate", {"steps": 2})
    pair = example(source, "他爱我", "he loves me")
    assert Network(source).score(source.weights, [pair]).exact_match == 0


def test_adam_steps_as_pytorch_does():
    # From torch.optim.Adam(lr=0.1, betas=(0.9, 0.98)) after clip_grad_norm_(1), in float64.
    adam = Adam({"w": np.array([[1.0, -2.0]])})
    for gradient in ([0.3, -0.1], [3.0, 4.0], [-0.2, 0.0]):
        adam.step({"w": np.array([gradient])}, 0.1)
    np.testing.assert_allclose(adam.weights["w"], [[0.75047072, -2.01589780]], rtol=1e-6)


def test_the_rate_rises_and_falls():
    assert [rate_at(step, 200, 1) for step in (1, 10, 106, 200)] == [0.1, 1, 0.5, 1 / 190]


@pytest.mark.parametrize("seed", range(5))
def test_no_held_out_text_is_trained_on(seed):
    texts = np.random.default_rng(seed).integers(60, size=300)
    examples = [Example(line, (text,), (line,)) for line, text in enumerate(texts)]
    training, held_out = hold_out(examples, seed)
    assert len(held_out) == 6
    assert {x.text for x in training} == {x.text for x in examples} - {x.text for x in held_out}


def test_an_epoch_deals_each_example_once():
    examples = [Example(line, (0,) * (line % 7 + 1)) for line in range(64)]
    batches = endless_batches(examples, 8, seed=0)
    assert sorted(x for _ in range(8) for x in next(batches)) == examples


def test_the_loop_fits_a_model_that_is_no_transformer():
    class Line:
        def gradients(self, weights, batch):
            x, y = np.array(batch).T
            error = weights["slope"] * x - y
            return float(np.mean(error**2)), {"slope": np.mean(2 * error * x)}

        def loss(self, weights, examples):
            return self.gradients(weights, examples)[0]

    points = [(x, 3 * x) for x in np.linspace(-1, 1, 40)]
    training = points[::2]
    start = {"slope": np.zeros(1)}
    fitted = fit(Line(), start, training, points[1::2], repeat(training), Schedule(200, 20, 0.1, 0))
    assert fitted.weights["slope"] == pytest.approx(3, abs=0.01)
