import argparse

from ..registry import available_backends, get_backend
from . import check

parser = argparse.ArgumentParser(description="Hold backends to the NumPy reference.")
parser.add_argument("names", nargs="*", metavar="BACKEND", help="by default, all that load")
for name in parser.parse_args().names or available_backends():
    print(f"{name}: {check(get_backend(name)):,} cases agree with the reference")
