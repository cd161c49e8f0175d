"""The mdts command: arguments and printing only."""
