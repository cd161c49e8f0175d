"""Which labels may go on which sites."""
