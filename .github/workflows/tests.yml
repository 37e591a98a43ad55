name: tests
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Debian for its Chromium and Slurm; privileged for the tests' network namespaces.
    container:
      image: python:3.11-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2  # for Apptainer
        with:
          init-shell: none
      - run: .ci/run
