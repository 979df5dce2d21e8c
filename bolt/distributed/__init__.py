"""Training, predicting and evaluating on a Dask cluster. `docs/cluster.md` describes it.

cluster    tasks, and the trees that carry models out and sums back
    graph      those tasks on their way to the scheduler; `parcel` wraps what they carry
sources    files and Dask collections, as parts that workers read
parts      those rows in memory, checked; `fitting` and `choosing` give them features
census     what all the rows hold, and so what the model must; `slots` numbers the columns
exact      smooth losses: `sums` runs on the workers, and `descent` on the client
online     copies of a model that take steps, on rows that `dealing` has mixed
"""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("a cluster needs Dask: pip install 'bolt-learn[dask]'") from error

from .scoring import evaluate, predict
from .sources import Files
from .training import train

__all__ = ["Files", "evaluate", "predict", "train"]
