"""The Hub's real client, talking to a pretend Hub inside the process. No socket is opened."""

import hashlib
import shutil
import time
from pathlib import Path

import httpx2
import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants
from huggingface_hub.utils._http import default_client_factory, hf_request_event_hook

from tests.checkpoints.tiny import FIXTURES, copy_of, edit_json, edit_tensors
from xlsxformer.build import build_workbook
from xlsxformer.errors import XlsxformerError
from xlsxformer.transformer.checkpoints import load_checkpoint
from xlsxformer.xlsx.read import Area, open_book

COMMIT = "a" * 40
SOURCE = "hf:someone/tiny"


class PretendHub:
    """Serves one folder as every repository, and notes which files were fetched whole."""

    def __init__(self):
        self.folder = FIXTURES / "gpt2"
        self.adapter = None  # the folder of someone/lora
        self.fetched = []
        self.failure = lambda request: None

    def __call__(self, request):
        if failure := self.failure(request):
            return failure
        path = request.url.path
        folder = self.adapter if "someone/lora" in path else self.folder
        if "/resolve/" in path:
            return self._file(request, folder, path.split("/", 5)[5])
        if "/tree/" in path:
            files = [file for file in folder.rglob("*") if file.is_file()]
            return httpx2.Response(200, json=[self._entry(folder, file) for file in files])
        return httpx2.Response(200, json={"id": "someone/tiny", "sha": COMMIT})

    def _entry(self, folder, file):
        name, contents = file.relative_to(folder).as_posix(), file.read_bytes()
        oid = hashlib.sha1(contents).hexdigest()
        return {"type": "file", "path": name, "size": len(contents), "oid": oid}

    def _file(self, request, folder, name):
        file = folder / name
        if not file.exists():
            return error(404, "EntryNotFound")
        if request.method == "GET" and "range" not in request.headers:
            self.fetched.append(name)
        headers = {"etag": self._entry(folder, file)["oid"], "x-repo-commit": COMMIT}
        return httpx2.Response(200, headers=headers, content=file.read_bytes())


def error(status, code=""):
    return httpx2.Response(status, headers={"x-error-code": code})


def unreachable(request):
    raise httpx2.ConnectError("Connection refused")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = PretendHub()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between the client's retries
    hooks = {"request": [hf_request_event_hook]}
    huggingface_hub.set_client_factory(
        lambda: httpx2.Client(transport=httpx2.MockTransport(hub), event_hooks=hooks)
    )
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


def refusal(source=SOURCE):
    with pytest.raises(XlsxformerError) as raised:
        load_checkpoint(source, {})
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("name", ["gpt2", "gpt2_untied_sharded", "folders/euclidean_dense_max"])
def test_a_repository_gives_what_its_folder_gives(hub, name):
    hub.folder = FIXTURES / name
    ours = load_checkpoint(SOURCE, {"max_tokens": 9})
    local = load_checkpoint(hub.folder, {"max_tokens": 9, "name": "tiny"})
    assert "someone/tiny" in ours.spec.description["en"]
    assert COMMIT in ours.spec.description["zh"]
    differing = {"description"}
    assert ours.spec.model_dump(exclude=differing) == local.spec.model_dump(exclude=differing)
    np.testing.assert_equal(dict(ours.weights), dict(local.weights))
    assert "expected.npz" not in hub.fetched


def test_an_adapter_on_the_hub_is_merged_into_its_base_there(hub, tmp_path):
    adapter = FIXTURES / "folders" / "lora_gpt2"
    hub.adapter = Path(shutil.copytree(adapter, tmp_path / "lora"))
    edit_json(hub.adapter / "adapter_config.json", base_model_name_or_path="someone/tiny")
    ours = load_checkpoint("hf:someone/lora", {})
    np.testing.assert_equal(dict(ours.weights), dict(load_checkpoint(adapter, {}).weights))
    assert all(name in ours.spec.description["en"] for name in ("someone/lora", "someone/tiny"))


def test_an_adapter_on_the_hub_cannot_name_a_local_folder(hub, tmp_path):
    hub.adapter = Path(shutil.copytree(FIXTURES / "folders" / "lora_gpt2", tmp_path / "lora"))
    edit_json(hub.adapter / "adapter_config.json", base_model_name_or_path=str(hub.folder))
    assert "base_model_name_or_path" in refusal("hf:someone/lora")


def test_a_cached_model_needs_no_connection(hub):
    spec = load_checkpoint(SOURCE, {}).spec
    hub.failure = unreachable
    assert load_checkpoint(SOURCE, {}).spec == spec


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: edit_json(f / "config.json", novelty=1), "novelty"),
        (lambda f: edit_json(f / "config.json", n_embd=4096, n_inner=8192), "200,000,000"),
        (lambda f: edit_tensors(f, lambda t: t | {"odd": t["ln_f.bias"]}), "the tensor odd"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "Pickles"),
        (lambda f: (f / "model.safetensors").write_bytes(b"x" * 20), "damaged"),
        (lambda f: (f / "config.json").unlink(), "config.json cannot be read"),
        (lambda f: (f / "vocab.json").unlink(), "tokenizer"),
    ],
)
def test_a_refusal_comes_before_the_weights_are_fetched(hub, tmp_path, spoil, words):
    hub.folder = copy_of("gpt2", tmp_path)
    spoil(hub.folder)
    assert words in refusal()
    assert "merges.txt" in hub.fetched
    assert not {"model.safetensors", "pytorch_model.bin"} & set(hub.fetched)


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (lambda request: error(404, "RepoNotFound"), "no such model"),
        (lambda request: error(401), "no such model"),
        (lambda r: error(401, "GatedRepo") if "/resolve/" in r.url.path else None, "gated"),
        (lambda request: error(503), "503"),
        (unreachable, "Connection refused"),
        (lambda r: unreachable(r) if r.url.path.endswith(".safetensors") else None, "refused"),
    ],
)
def test_a_model_that_the_hub_does_not_give(hub, failure, words):
    hub.failure = failure
    assert words in refusal()


def test_a_revision_is_asked_for_and_its_commit_is_recorded(hub, tmp_path):
    asked = []
    hub.failure = lambda request: asked.append(request.url.path)
    settings = {"description": "Mine", "max_tokens": 2, "max_bytes": 4, "steps": 0}
    built = build_workbook(f"{SOURCE}@v1.0", tmp_path / "tiny.xlsx", settings=settings)
    assert asked[0].endswith("/revision/v1.0")
    assert all(COMMIT in path for path in asked if "/resolve/" in path)
    book = open_book(built.path)
    assert COMMIT in str(book.read(Area(book.sheets[0], 1, 2, 10, 1)).tolist())


def test_a_revision_that_the_model_lacks(hub):
    hub.failure = lambda request: error(404, "RevisionNotFound")
    assert "no such revision" in refusal(f"{SOURCE}@v9")


@pytest.mark.parametrize(
    "failure",
    [
        RuntimeError("Data processing error: CAS service error :\nReqwest Error"),
        huggingface_hub.errors.XetDownloadError("no token"),
        PermissionError("the token has expired"),
    ],
)
def test_a_download_that_fails_in_the_xet_layer(hub, monkeypatch, failure):
    def download(*arguments, **options):
        raise failure

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert "HF_HUB_DISABLE_XET=1" in refusal()


def test_no_bar_is_drawn_off_a_terminal(hub, monkeypatch, capfd):
    monkeypatch.setenv("TQDM_POSITION", "-1")  # with which the client draws them anywhere
    load_checkpoint(SOURCE, {})
    assert "model.safetensors" in hub.fetched and capfd.readouterr().err == ""


def test_offline_mode(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal()


@pytest.mark.parametrize("source", ["hf:", "hf:a/b/c", "hf:two words", "hf:a/b@"])
def test_a_name_that_is_no_name(hub, source):
    assert "hf:OWNER/NAME" in refusal(source)
