"""Several outputs: evaluations to 99% of the hypervolume, beside PHYSBO and Optuna."""
