"""Any model that PyTorch exported as ONNX. `docs/onnx.md` has a section on how this folder works.

Here the plain name `onnx` is always the library, which only some of these modules need.
"""
