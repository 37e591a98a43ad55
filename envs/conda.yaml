# What the rules need besides Snakemake's own interpreter, for runs with `--sdm conda`.
# They keep that interpreter, because its framework versions are part of a cell's identity.
channels: [conda-forge]
dependencies: [bash]
