site_name: equiqml
site_description: Equivariant quantum channel models, their circuits and their generalisation bounds
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            inherited_members: true
            separate_signature: true
            filters: ["!^_"]
nav:
  - Tutorial: index.md
  - Guide:
      - groups.md
      - data.md
      - models.md
      - bounds.md
      - your-circuits.md
      - qnodes.md
      - large-registers.md
      - pauli-readout.md
      - devices.md
      - extending.md
      - circuits.md
      - channels.md
      - command-line.md
      - saving.md
      - sweeps.md
      - scikit-learn.md
      - escnn.md
  - Theory and experiments:
      - certificate.md
      - compression.md
      - paper-pac-bayes.md
      - figure3.md
      - symmetry.md
      - paper-koopman.md
  - Reference:
      - api.md
      - conventions.md
      - limits.md
      - benchmarks.md
      - architecture.md
      - contributing.md
