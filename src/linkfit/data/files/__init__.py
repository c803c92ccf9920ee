"""Files as people save them: delimited text, workbooks, Parquet, and those of Stata, SPSS, SAS and R."""

from linkfit.data.files.frame import read
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.source import open_file

__all__ = ["ReadOptions", "open_file", "read"]
