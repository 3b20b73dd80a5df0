# Built by Zensical, the maintained successor of MkDocs and Material: python run.py docs
site_name: gapsmooth
site_description: Survey estimates and regression curves from incomplete data, without parametric models
docs_dir: vignettes
# So that the site opens from disk, without a server.
use_directory_urls: false

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Overview: index.md
  - Tutorials:
      - tutorials/survey.md
      - tutorials/release.md
      - tutorials/curves.md
      - tutorials/ocean-pigments.md
      - tutorials/air-quality.md
      - audit.md
      - comparing-methods.md
      - tutorials/own-smoother.md
  - Surveys:
      - designs.md
      - estimands.md
      - imputation.md
      - releases.md
  - Curves:
      - curves.md
      - curve-outcomes.md
      - multiple-imputation.md
      - table-rules.md
      - pooling.md
  - Smoothers:
      - smoothers.md
      - additive.md
      - kernel.md
  - R:
      - coming-from-r.md
      - differences-from-r.md
  - Evidence:
      - accuracy.md
      - speed.md
      - limits.md
      - methods.md
  - Reference:
      - command-line.md
      - files.md
      - tables.md
      - reference.md

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [pkg]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Several parameters share an entry, as in "eligible, n_iter".
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
