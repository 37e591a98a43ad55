"""A backend is a folder that gives the loop a `Trainer` for one framework."""
