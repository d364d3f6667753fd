"""Weights of a student's own, which follow from the spec's seed."""

import zlib
from collections import ChainMap, Counter, defaultdict
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from xlsxformer.features.exercises.teaching import Lab, Teaching
from xlsxformer.graph.blocks import Block, Graph, blocks_in
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import Array
from xlsxformer.model.passes import graph_of
from xlsxformer.source import BaseSource
from xlsxformer.spec.weights import LARGE_WEIGHT, Weights
from xlsxformer.texts import text

_NUDGE = 0.02  # of a matrix's typical size: most results change, and a trained model still works
_STEPS = 20
_TRIES = 400
_PATIENCE = 15  # tries for one matrix: the lesson may leave it little room
_SHARE = 0.15  # of each matrix's cells, which should change
_FEW = 30  # weights: so few need a wider range for a class to get different ones
_FEW_LIMIT = 5
_SMALL = 9  # results may grow this large, or as large as they were


def with_own_numbers(source: BaseSource, teaching: Teaching) -> BaseSource:
    """Whole numbers become other whole numbers, and other fixed or trained weights get noise.

    Seeded weights were drawn from this seed already.
    """
    spec = source.spec
    if not spec.seed or source.as_is:
        return source
    first = source.weights
    if not source.shapes:  # then its matrices of inputs stand in for weights
        inputs = [x for x in graph_of(source).blocks.values() if x.role == "input"]
        first = {x.name: x.value() for x in inputs if x.caption.style == "number" and not x.accepts}
    # Notes may quote numbers, and a description may tell of answers that have changed.
    keys: dict[str, object] = {"notes": {}}
    if isinstance(spec, Lab):
        own = spec.numbers()
    elif spec.layout == "compact" and not any(np.any(x % 1) for x in first.values()):
        own = _other_whole_numbers(graph_of(source), teaching, dict(first))
        keys["description"] = ""
    else:
        own = _nudged(source, first)
    if not own:
        return source
    weights = {name: x for name, x in own.items() if name in source.shapes}
    return replace(
        source,
        spec=spec.model_copy(update=keys),
        weights=ChainMap(weights, source.weights),  # type: ignore[arg-type]
        inputs={**source.inputs, **{name: x for name, x in own.items() if name not in weights}},
        remarks=(text(spec.lang, "exercise.nudged", seed=spec.seed), *source.remarks),
    )


def _nudged(source: BaseSource, first: Weights) -> dict[str, Array]:
    small = {name: shape for name, shape in source.shapes.items() if np.prod(shape) <= LARGE_WEIGHT}
    seeded = source.spec.seeded_weights(small)
    nudged = {}
    for name in small or first:
        weight = first[name]
        if name not in seeded or not np.array_equal(weight, seeded[name]):
            random = np.random.default_rng([zlib.crc32(name.encode()), source.spec.seed])
            # Round numbers stay short.
            digits = next((n for n in (2, 3) if np.array_equal(weight.round(n), weight)), 4)
            size = max(_NUDGE * np.sqrt(np.mean(weight**2)), 2 * 10.0**-digits)
            noisy = weight + size * random.normal(size=weight.shape)
            nudged[name] = noisy.round(digits).astype(weight.dtype)
    return nudged


def _other_whole_numbers(
    graph: Graph, teaching: Teaching, first: dict[str, Array]
) -> dict[str, Array]:
    """A random walk from the `first` matrices. It takes only steps that keep the lesson's point,
    that leave the sums as easy, and that make no two rows of a matrix alike."""
    lesson = _Lesson(graph, teaching, first)
    random = Random(teaching.spec.seed)
    is_few = sum(weight.size for weight in first.values()) < _FEW
    least_limit = _FEW_LIMIT if is_few else 1
    limits = {name: max(least_limit, np.abs(weight).max()) for name, weight in first.items()}
    current = dict(first)
    moved = dict.fromkeys(first, 0.0)  # the share of each matrix's cells that have changed
    tries: Counter[str] = Counter()
    steps = 0
    for _ in range(_TRIES if first else 0):
        if is_few:  # they depend on each other so much that several must move at once
            names = random.choices(list(first), k=random.randint(1, 3))
        else:  # some matrices are harder to move than others, so those get most tries
            lagging = [x for x in first if _lags(moved[x], tries[x])]
            if steps >= _STEPS and not lagging:
                break
            choice = lagging if lagging and random.random() < 0.9 else list(first)
            names = [random.choice(choice)] * random.randint(1, 2)
        trial = {name: current[name].copy() for name in names}
        for name in names:
            trial[name].flat[random.randrange(trial[name].size)] += random.choice((-1, 1))
        is_in_range = all(np.abs(x).max() <= limits[name] for name, x in trial.items())
        is_varied = all(
            _distinct_rows(x) >= _distinct_rows(first[name]) for name, x in trial.items()
        )
        if not (is_in_range and is_varied):
            continue
        tries.update(trial.keys())
        if lesson.takes(trial):
            current |= trial
            moved |= {name: float(np.mean(x != first[name])) for name, x in trial.items()}
            steps += 1
    return current


def _lags(moved: float, tries: int) -> bool:
    """Whether a matrix is to get more tries. One that has not changed at all gets many more."""
    return moved < _SHARE and tries < (_PATIENCE if moved else 4 * _PATIENCE)


class _Case(NamedTuple):
    """The forward pass on one input."""

    values: dict[str, Array]
    point: object
    largest: float  # that a number may be


class _Lesson:
    """The forward pass on each input that the lesson uses, as the weights change."""

    def __init__(self, graph: Graph, teaching: Teaching, first: dict[str, Array]) -> None:
        self._graph = graph
        self._teaching = teaching
        taught = [x.name for x in graph.blocks.values() if teaching.in_forward_pass(x) and x.bands]
        self._bands = needed(graph, taught)
        self._reads: dict[Block, set[str]] = defaultdict(set)  # however indirectly
        for block, band in self._bands:
            for read in blocks_in(band):
                self._reads[block] |= self._reads[read] | {read.name}
        moving = [x for x in taught if not self._reads[graph[x]].isdisjoint(first)]
        self._numbers = {x for x in moving if graph[x].caption.style == "number"}
        self._cases = []
        for inputs in [{}, *teaching.other_inputs()]:
            values = run(self._bands, inputs)
            largest = max([_SMALL, *(np.abs(values[name]).max() for name in self._numbers)])
            self._cases.append(_Case(values, teaching.point(graph, values), largest))

    def takes(self, weights: dict[str, Array]) -> bool:
        """Go on with these weights, if the point holds and the numbers stay small."""
        bands = [(x, band) for x, band in self._bands if not self._reads[x].isdisjoint(weights)]
        stale = {block.name for block, _ in bands}
        cases = []
        for index, case in enumerate(self._cases):
            known = {name: x for name, x in case.values.items() if name not in stale}
            values = run(bands, known | weights)
            numbers = [values[name].ravel() for name in stale & self._numbers]
            is_small = np.abs(np.concatenate([[0], *numbers])).max() <= case.largest
            if not is_small or self._teaching.point(self._graph, values) != case.point:
                self._cases.insert(0, self._cases.pop(index))  # it is likely to fail next time too
                return False
            cases.append(case._replace(values=values))
        self._cases = cases
        return True


def _distinct_rows(weight: Array) -> int:
    return len({tuple(row) for row in weight.tolist()})
