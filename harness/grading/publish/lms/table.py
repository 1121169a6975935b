"""A sheet's cells, and how its file spells them."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", ":": "colon", "|": "bar"}


@dataclass(frozen=True)
class Line:
    number: int  # As an editor counts.
    cells: tuple[str, ...]  # Without quotes, or spaces at either end.

    def cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    text: str
    encoding: str
    separator: str
    header: Line
    lines: list[Line]  # Those below the header that are not empty.

    def find(self, *headers: str) -> int | None:
        """The first column that has one of these headers, in any case."""
        wanted = {each.casefold() for each in headers}
        found = (i for i, cell in enumerate(self.header.cells) if cell.casefold() in wanted)
        return next(found, None)

    def headed(self, *indices: int | None) -> dict[str, int | None]:
        """Those of these columns that exist, by their headers."""
        return {self.header.cell(index): index for index in indices if index is not None}

    def written(self, rows: Iterable[Sequence[str]], separator: str) -> bytes:
        """A file with this one's quotes and line ends. Only a file with tabs stays in UTF-16."""
        text, is_quoted = io.StringIO(), f'"{self.header.cell(0)}"' in self.text
        csv.writer(
            text,
            delimiter=separator,
            lineterminator="\r\n" if "\r" in self.text else "\n",
            quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL,
        ).writerows(rows)
        is_kept = separator == "\t" or self.encoding == "utf-8-sig"
        return text.getvalue().encode(self.encoding if is_kept else "utf-8")


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding. JSON's rule suits a sheet too: UTF-8, unless it is marked."""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "replace")
    if text.encode(encoding) != data or "\0" in text:
        raise ValueError(
            "it is not text in UTF-8, or in Windows' UTF-16. Download it again as CSV, and do not"
            " save it from a spreadsheet, except as CSV UTF-8"
        )
    return text, encoding


def lines(text: str, separator: str) -> Iterator[Line]:
    """Every line that is not empty."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell may hold an essay.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    number = 1
    try:
        for cells in reader:
            if any(stripped := tuple(cell.strip() for cell in cells)):
                yield Line(number, stripped)
            number = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"line {number} has a quotation mark that is out of place") from None
