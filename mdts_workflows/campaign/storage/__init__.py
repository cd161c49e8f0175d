"""What is kept in MongoDB and in launch directories."""
