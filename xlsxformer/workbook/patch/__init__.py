"""A copy of a workbook with other values in some cells. All else in the file stays as it is.

Libraries that load and save a workbook drop what they do not model, such as charts and cached
values. So the parts are copied, and only the cells and the charts' caches are spelled anew.
"""

from xlsxformer.workbook.patch.cells import Patch
from xlsxformer.workbook.patch.package import PatchableBook

__all__ = ["Patch", "PatchableBook"]
