# `make docs` builds the manual into site/. docs/index.md lists the same pages for readers of the files.
site_name: trainmark
strict: true
use_directory_urls: false
hooks: [scripts/manual/site.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false    # or each page would fetch it from another server
  navigation_depth: 2
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences    # for code inside a list
  - toc: {permalink: "#"}
nav:
  - index.md
  - install.md
  - method.md
  - troubleshooting.md
  - Guides:
      - guides/faster.md
      - guides/gate.md
      - guides/sizing.md
      - guides/accept.md
  - Timing scripts:
      - time.md
      - unedited.md
      - timed.md
      - why.md
      - precision.md
  - Grids and results:
      - config.md
      - commands.md
      - fastest.md
      - report.md
      - results.md
      - questions.md
      - python.md
  - Gates:
      - ab.md
      - comparing.md
  - Built-in training:
      - training.md
      - pytorch.md
      - language-models.md
      - strategies.md
      - horovod.md
      - diagnosis.md
      - mfu.md
  - Reading logs:
      - logs.md
      - fields.md
      - formats.md
  - GPUs and clusters:
      - gpus.md
      - clusters.md
      - allocations.md
      - hosts.md
      - containers.md
      - accept.md
      - probes.md
  - Reference:
      - reference/commands.md
      - reference/keys.md
      - reference/metrics.md
      - reference/environment.md
      - reference/messages.md
      - glossary.md
      - security.md
  - The project:
      - performance.md
      - CHANGELOG.md
      - developing.md
