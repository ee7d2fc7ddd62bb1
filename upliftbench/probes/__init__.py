"""The seven probes: three free ones in `static`, and four that need a model in `behaviour`."""
