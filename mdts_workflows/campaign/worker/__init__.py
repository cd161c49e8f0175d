"""What a Firework does on a worker."""
