"""Small random graphs, each run as a workbook beside the standard's own evaluator."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from tests.exported.making import make_model, node, saved
from xlsxformer import XlsxformerError, build_workbook, verify_workbook
from xlsxformer.xlsx.read import open_book


class RandomGraph:
    """Each step reads the last tensor, and at times an earlier one."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.shape = self.first_shape = tuple(
            self.random.integers(1, 4, self.random.integers(2, 5)).tolist()
        )
        self.nodes = []
        self.stored = {}
        self.shapes = {"x": self.shape}
        self.last = "x"
        self.product()
        steps = [self.product, self.transpose, self.reshape, self.slice, self.concat, self.pad]
        steps += [self.unary, self.binary, self.binary, self.reduce, self.softmax, self.where]
        for step in self.random.choice(len(steps), 6):
            steps[step]()

    def add(self, op, shape, *others, **attributes):
        name = f"t{len(self.nodes)}"
        path = f"/m{len(self.nodes) // 3}/{op}"
        self.nodes.append(node(op, " ".join([self.last, *others]), name, path, **attributes))
        self.last = name
        self.shape = self.shapes[name] = tuple(shape)

    def store(self, values):
        self.stored[f"p{len(self.stored)}.weight"] = np.asarray(values)
        return list(self.stored)[-1]

    def weight(self, shape):
        return self.store(self.random.normal(size=shape).round(2))

    def axis(self):
        return int(self.random.integers(len(self.shape)))

    def resized(self, axis, size):
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def earlier(self):
        return str(self.random.choice([x for x in self.shapes if self.shapes[x] == self.shape]))

    def product(self):
        width = int(self.random.integers(1, 4))
        batch = self.shape[:-2] if self.random.random() < 0.3 else ()
        self.add("MatMul", (*self.shape[:-1], width), self.weight((*batch, self.shape[-1], width)))

    def transpose(self):
        order = self.random.permutation(len(self.shape)).tolist()
        self.add("Transpose", [self.shape[axis] for axis in order], perm=order)

    def reshape(self):
        shape = self.random.permutation(self.shape).tolist()
        shape = [shape[0] * shape[1], *shape[2:]] if shape[2:] else [*shape, 1]
        self.add("Reshape", shape, self.store(shape))

    def slice(self):
        axis = self.axis()
        step = int(self.random.choice([-1, 2]))
        ends = ([-1], [-99]) if step < 0 else ([0], [99])
        size = len(range(self.shape[axis])[::step])
        self.add("Slice", self.resized(axis, size), *map(self.store, (*ends, [axis], [step])))

    def concat(self):
        axis = self.axis()
        self.add("Concat", self.resized(axis, 2 * self.shape[axis]), self.earlier(), axis=axis)

    def pad(self):
        axis = self.axis()
        pads = np.eye(2 * len(self.shape), dtype=np.int64)[axis]
        self.add("Pad", self.resized(axis, self.shape[axis] + 1), self.store(pads))

    def unary(self):
        self.add(str(self.random.choice(["Tanh", "Sigmoid", "Neg", "Sin", "Softsign"])), self.shape)

    def binary(self):
        narrow = [size if self.random.random() < 0.5 else 1 for size in self.shape]
        other = self.earlier() if self.random.random() < 0.5 else self.weight(narrow)
        self.add(str(self.random.choice(["Add", "Sub", "Mul"])), self.shape, other)

    def reduce(self):
        axis = self.axis()
        op = str(self.random.choice(["ReduceSum", "ReduceMean"]))
        self.add(op, self.resized(axis, 1), self.store([axis]))

    def softmax(self):
        self.add(str(self.random.choice(["Softmax", "LogSoftmax"])), self.shape, axis=self.axis())

    def where(self):
        chosen = self.last
        self.add("Greater", self.shape, self.weight(self.shape[-1:]))
        del self.shapes[self.last]
        self.add("Where", self.shape, chosen, self.weight(self.shape[-1:]))


def run_random_graph(seed, folder):
    """Every other one has gradients. A wrong result raises AssertionError."""
    graph = RandomGraph(seed)
    x = graph.random.normal(size=graph.first_shape)
    model = make_model(graph.nodes, {"x": x}, graph.stored, graph.last)
    options = {"output": folder / "random.xlsx", "inputs": {"x": x}, "force": True}
    try:
        built = build_workbook(saved(model, folder), backward=seed % 2 == 1, **options)
    except XlsxformerError as error:
        assert "no single formula gives" in str(error)
        built = build_workbook(saved(model, folder), **options)
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    found = open_book(built.path).stored(f"out_{graph.last}")
    np.testing.assert_allclose(found, expected.reshape(found.shape), rtol=1e-6, atol=1e-9)
    report = verify_workbook(built.path, trials=1)
    assert (report.failure, report.unchecked_blocks) == (None, ())
