"""What `help()` shows of each public class."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

PACKAGES = ("", ".data", ".features", ".model", ".trainer", ".selection", ".sklearn")
MODULES = [import_module(f"bolt{name}") for name in (*PACKAGES, ".metrics", ".distributed")]
PUBLIC = {getattr(module, name) for module in MODULES for name in module.__all__}
CLASSES = sorted(filter(inspect.isclass, PUBLIC), key=lambda kind: (kind.__module__, kind.__name__))
each_class = pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)


@each_class
def test_every_parameter_is_described(kind):
    if issubclass(kind, BaseException):
        return
    text = f"{inspect.getdoc(kind)}\n{inspect.getdoc(kind.__init__)}"
    described = re.findall(r"^ *(\w+) ?: \S", text, re.MULTILINE)
    assert set(inspect.signature(kind).parameters) <= set(described)


@each_class
def test_the_example_runs(kind, in_a_folder):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
