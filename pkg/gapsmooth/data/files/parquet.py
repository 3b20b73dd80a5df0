"""Parquet files."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gapsmooth.data.files.labelled import labelled_frame
from gapsmooth.data.files.options import Options
from gapsmooth.data.files.source import Changes, Source, Variable, readable_as, with_filled
from gapsmooth.data.frames import arrow_frame
from gapsmooth.data.limits import check_limit


def read_parquet(path: Path, options: Options) -> Source:
    with readable_as("parquet"), pyarrow.parquet.ParquetFile(path) as file:
        check_limit("rows", file.metadata.num_rows, "The file", "Analyse it in parts.")
        table = file.read()
        # A saved index is a column like any other, unless it had no name.
        frame = arrow_frame(
            table.select([name for name in table.column_names if "__index_level_" not in name])
        )
    variables = {label: Variable(series) for label, series in frame.items()}
    return Source(labelled_frame(variables, options), partial(_patch, table))


def _patch(table: pa.Table, path: Path, changes: Changes) -> None:
    for label, values in changes.filled.items():
        position = table.column_names.index(label)
        field = table.field(position)
        column = _like(with_filled(arrow_frame(table.select([position]))[label], values), table[position])
        if column.type != field.type:
            # pandas would force the column back into the type that it recorded.
            metadata = table.schema.metadata or {}
            table = table.replace_schema_metadata(
                {key: metadata[key] for key in metadata if key != b"pandas"}
            )
        table = table.set_column(position, field.with_type(column.type).with_nullable(True), column)
    for label, values in changes.added.items():
        table = table.append_column(str(label), pa.array(values))
    pyarrow.parquet.write_table(table, path)


def _like(series: pd.Series, original: pa.ChunkedArray) -> pa.Array:
    """The values in the original's type, if it can hold them."""
    if pa.types.is_dictionary(original.type):
        return pa.array(series.astype(original.to_pandas().dtype))
    if pa.types.is_decimal(original.type) or pa.types.is_boolean(original.type):
        series = series.astype(float)
    column = pa.array(series, from_pandas=True)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if (narrowed := column.cast(original.type)).cast(column.type).equals(column):
            return narrowed
    return column
