"""config -> validated, frozen cells."""
