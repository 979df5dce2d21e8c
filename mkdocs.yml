site_name: Bolt
site_description: Fast online learning of linear predictors on large, sparse data
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Overview: index.md
  - Install: install.md
  - Text and tables: raw-data.md
  - Training: training.md
  - Exact solvers: exact.md
  - Many classes and labels: many-classes.md
  - Non-linear learning: non-linear.md
  - Large data: large-data.md
  - A cluster: cluster.md
  - scikit-learn: scikit-learn.md
  - Data and files: data.md
  - Limits: limits.md
  - Command line: command-line.md
  - API: api.md
  - The model file: model-file.md
  - Backends: backends.md
  - Speed: speed.md
  - What's new: whats-new.md
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            members_order: source
