site_name: linkfit
site_description: Linear and generalized linear models from R formulas, with R's numbers.
# Pages are plain files, so the built site also opens from a disk.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

extra:
  generator: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "!^of$"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start: index.md
  - Guides:
      - Binary and grouped responses: binary.md
      - Counts and rates: counts.md
      - Insurance pricing: pricing.md
      - Zeros, proportions and dispersion: parts.md
      - Smooth curves: smooths.md
      - Random effects: mixed.md
      - Categorical responses: categorical.md
      - Tests and model choice: comparing.md
      - Effects and means: effects.md
      - Resampling and many fits: resampling.md
      - Diagnostics: diagnostics.md
      - Tables and explanations: tables.md
      - A paper's tables: paper.md
      - Figures for a paper: figures.md
      - Reports: report.md
      - Ridge regression: ridge.md
      - The lasso: lasso.md
      - An experiment, start to end: experiments.md
      - Designs of experiments: designs.md
      - Response surfaces: surfaces.md
      - Large data: large.md
      - scikit-learn: sklearn.md
  - Reference:
      - Formulas: formulas.md
      - Families and links: families.md
      - From R and statsmodels: from-r.md
      - Reading files: files.md
      - The command: command.md
      - The saved format: saved-format.md
      - Limits: limits.md
      - API: api.md
  - Project:
      - Performance and accuracy: performance.md
      - Architecture and contributing: architecture.md
