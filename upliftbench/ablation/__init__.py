"""Find the sections of a skill that its tasks need, and make a shorter skill from them."""
