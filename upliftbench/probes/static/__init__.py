"""The free probes: static-cost, skill-shape and uninstall-clean."""
