"""A real repository with a change, checked out as actions/checkout does it."""

from tests.github.stand_in import REPOSITORY
from tests.support.files import about, git, write, write_skill

BROKEN = "See [the guide](references/guide.md)."


class Repository:
    """`main` holds the skills `tags` and `notes`. Edit `origin`, then call `pull_request`."""

    def __init__(self, folder):
        self.origin, self.checkout = folder / "origin", folder / "checkout"
        self.skill("tags", "Tag each release as rel-MM.N.")
        self.skill("notes", "Write one line a change.")
        git(self.origin, "init", "--initial-branch=main")
        git(folder, "init", "checkout")
        git(self.checkout, "remote", "add", "origin", self.origin.as_uri())
        self.base = self.commit()
        git(self.origin, "switch", "--create", "topic")

    def skill(self, name, body):
        write_skill(self.origin / "skills" / name, body, description=about(name))

    def commit(self):
        git(self.origin, "add", "--all")
        git(self.origin, "commit", "--allow-empty", "--message=Change")
        return git(self.origin, "rev-parse", "HEAD")

    def _check_out(self):
        git(self.checkout, "fetch", "--depth=1", "origin", "+HEAD:refs/remotes/pull/7/merge")
        git(self.checkout, "checkout", "--force", "--detach", "pull/7/merge")

    def pull_request(self, source=REPOSITORY):
        head = self.commit()
        git(self.origin, "switch", "--detach", "main")
        git(self.origin, "merge", "--no-ff", "topic")
        self._check_out()
        git(self.origin, "switch", "topic")
        sides = {
            "base": {"sha": self.base, "ref": "main", "repo": {"full_name": REPOSITORY}},
            "head": {"sha": head, "ref": "topic", "repo": source and {"full_name": source}},
        }
        return {"action": "synchronize", "number": 7, "pull_request": {"number": 7, **sides}}

    def push(self):
        after = self.commit()
        self._check_out()
        return {"ref": "refs/heads/topic", "before": self.base, "after": after}

    def add_too_much(self):
        """Findings that come to far more than a comment holds."""
        write(self.origin, {f"skills/{'_' * 240}{n}/SKILL.md": f"Rule {n}." for n in range(200)})
