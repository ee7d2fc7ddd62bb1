"""Turn a card into output."""
