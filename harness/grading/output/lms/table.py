"""A sheet's cells, with the place of each in the file, so that one can change and no other byte."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", ":": "colon", "|": "bar"}


@dataclass(frozen=True)
class Line:
    number: int  # As an editor counts.
    cells: tuple[str, ...]  # Without quotes, or spaces at either end.
    spans: tuple[tuple[int, int], ...]  # Where each cell is in the text, with its quotes.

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

    def filled(self, index: int, values: Mapping[Line, str]) -> bytes:
        """The file, with these values in one column."""
        pieces, done = [], 0
        for line in sorted(values, key=lambda line: line.number):
            missing = index + 1 - len(line.spans)  # A spreadsheet may drop a row's empty end.
            start, end = line.spans[index] if missing <= 0 else (line.spans[-1][1],) * 2
            value = values[line]
            if self.separator in value or self.text.startswith('"', start):
                value = f'"{value}"'
            pieces += [self.text[done:start], self.separator * missing, value]
            done = end
        return "".join([*pieces, self.text[done:]]).encode(self.encoding)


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
    """Every line that is not empty. `csv` reads the cells, and their lengths give their places."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell may hold an essay.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    at, number = 0, 1
    try:
        for cells in reader:
            spans: list[tuple[int, int]] = []
            for cell in cells:
                start = at + bool(spans)
                at = start + len(cell) + (2 + cell.count('"')) * text.startswith('"', start)
                spans.append((start, at))
            at += 1 + text.startswith("\r\n", at)
            if any(stripped := tuple(cell.strip() for cell in cells)):
                yield Line(number, stripped, tuple(spans))
            number = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"line {number} has a quotation mark that is out of place") from None
