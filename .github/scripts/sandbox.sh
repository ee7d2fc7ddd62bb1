#!/usr/bin/env bash
# Make bubblewrap work on a runner. Where it cannot, UpliftBench says so when it needs a sandbox.
set -u
works() { bwrap --unshare-all --ro-bind / / true 2>/dev/null; }
as_root() { if ((EUID)); then sudo --non-interactive "$@"; else "$@"; fi; }
install() { as_root apt-get install -qq --yes --no-install-recommends bubblewrap; }

if ! command -v bwrap >/dev/null && command -v apt-get >/dev/null; then
  install || { as_root apt-get update -qq && install; }
fi
# Ubuntu 24.04 denies user namespaces. That is lifted only on a machine that is thrown away.
if ! works && [[ ${RUNNER_ENVIRONMENT:-} == github-hosted && $OSTYPE == linux* ]]; then
  as_root sysctl --quiet --write kernel.apparmor_restrict_unprivileged_userns=0
fi
works || echo "bubblewrap does not work on this runner."
