"""What the user says: sites, compositions and rules."""
