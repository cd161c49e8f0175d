"""The valid patterns: counting, listing and drawing them."""
