"""The limit on BLAS's threads."""

import subprocess
import sys

PROGRAM = """
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from bolt.parallel import serial_blas

def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

threadpool_limits(2)
with serial_blas():
    assert threads() <= {1}
    import scipy.linalg  # its wheels have a BLAS of their own
    with serial_blas():
        assert threads() <= {1}
    assert threads() <= {1}
threadpool_limits(2)
try:
    with serial_blas():
        raise KeyError
except KeyError:
    assert threads() <= {2}
"""


def test_every_blas_is_serial_until_the_last_user_is_done():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
