"""A crystal's operations, as permutations of its sites."""
