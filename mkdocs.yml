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
  - choosing.md
  - Guide:
      - groups.md
      - data.md
      - models.md
      - qnodes.md
      - large-registers.md
      - moving-outputs.md
      - devices.md
      - saving.md
      - tools.md
      - sharp-bits.md
  - Theory and experiments:
      - certificates.md
      - paper-pac-bayes.md
      - paper-koopman.md
  - Reference:
      - api.md
      - benchmarks.md
      - contributing.md
