"""svmlight (LIBSVM) text."""
