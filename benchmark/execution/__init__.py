"""Doing the planned runs: here, in workers or on Slurm."""
