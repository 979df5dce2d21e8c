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
  - Multiclass and multi-label: many-classes.md
  - Non-linear learning: non-linear.md
  - Large data: large-data.md
  - A cluster: cluster.md
  - scikit-learn: scikit-learn.md
  - Data and files: data.md
  - Limits: limits.md
  - Command line: command-line.md
  - API: api.md
  - The model file: model-file.md
  - Architecture: architecture.md
  - Backends: backends.md
  - Speed: speed.md
  - What's new: whats-new.md
validation:
  anchors: warn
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
            force_inspection: true  # bolt/options.py writes each class's Args at import
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
