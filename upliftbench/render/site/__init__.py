"""The static leaderboard: `entries` reads the results, `pages` draws them, `folder` writes them."""
