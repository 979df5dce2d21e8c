"""Training with no options: choosing the task, the features, the trainer and its regularization."""
