"""Short ways to probe a folder, and to keep one in git."""

from upliftbench.probes.tier0 import StaticOptions, static_card


def probe(path, **options):
    return static_card(path, StaticOptions(**options)).tier0


def rules(path, **options):
    return [finding.rule for finding in probe(path, **options).findings]
