"""Bolt's kernels, three times, and its example loops, once. Installed as `bolt_backends`."""
