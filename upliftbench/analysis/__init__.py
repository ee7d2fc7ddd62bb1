"""Turn records into a card."""
