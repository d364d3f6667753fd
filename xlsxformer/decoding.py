"""Reading a text file of the user's."""

from pathlib import Path

from xlsxformer.errors import XlsxformerError


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\ufeff")  # which `--encoding utf-8` keeps
    except UnicodeError:
        raise XlsxformerError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, "
            "or name its encoding, as in --encoding gbk."
        ) from None
    except LookupError:
        raise XlsxformerError(
            f"--encoding: {encoding!r} is unknown. Use one such as utf-8, utf-16, gbk or cp1252."
        ) from None
    except OSError as error:
        raise XlsxformerError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
