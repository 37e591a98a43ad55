"""A profile is a module with `profile(job, run_dir)`, which runs after the timed part."""
