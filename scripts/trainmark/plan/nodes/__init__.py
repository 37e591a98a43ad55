"""Which hosts of a pool a cell may run on."""
