"""Cases for the loops that read tables."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..loops.delimited import Cells, Split, join_columns, split_cells
from .samples import Case, Samples, text

_CSV = 'a,b\r\n"x, ""y""\n"z,a cell\tof over eight €\n\n , \n1,2,3\n,5"\r"open,\n'.encode()


def delimited_text(samples: Samples) -> Iterator[Case]:
    for delimiter, quoted in product(b",\t", (False, True)):
        cells = Cells(np.zeros(2 * len(_CSV), np.int32), 2, Split())
        yield Case(split_cells, (text(_CSV).copy(), len(_CSV), delimiter, quoted, cells), True)
    content = text(_CSV).copy()
    split_cells(content, len(_CSV), ord(","), True, cells)
    yield Case(join_columns, (content, cells, np.zeros(99, np.int64), 0 * content), True)


GROUPS = (delimited_text,)
