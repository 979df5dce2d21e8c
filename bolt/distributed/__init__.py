"""Training, predicting and evaluating on a Dask cluster. `docs/cluster.md` describes it.

cluster      tasks, and the trees that carry models out and sums back; `serialization` wraps them
partitions   files and Dask collections, as parts that workers read
shards       those rows in the workers' memory, as a `Source`
preparing    checking them, and finding the task and the columns that a model must have
exact, sums  smooth losses, by the one Newton method on summed gradients
online       copies of a model that take steps, on rows that `sharding` has shuffled
"""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("a cluster needs Dask: pip install 'bolt-learn[dask]'") from error

from .partitions import Files
from .scoring import evaluate, predict
from .training import train

__all__ = ["Files", "evaluate", "predict", "train"]
