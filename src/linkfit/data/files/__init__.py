"""Files as people save them: delimited text, workbooks, Parquet and Stata."""

from linkfit.data.files.frame import read
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.source import open_file, open_stream

__all__ = ["ReadOptions", "open_file", "open_stream", "read"]
