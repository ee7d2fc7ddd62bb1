"""CPU time to build the twin of a 500,000-token skill. Exits 1 past the limit.

Run: python benchmarks/twin_speed.py
"""

import sys
import time

from upliftbench.placebo import build_twin
from upliftbench.skills.read import parse_skill
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.tree import File

TOKENS = 500_000
LIMIT_SECONDS = 5
HEAD = "---\nname: releases\ndescription: How releases are tagged.\n---\n"
ENGLISH = """## Step {n}

Tag release {n} only after its changelog is merged, and never move a tag that was pushed.

- **Check** that `build-{n}` passed on every platform
- Ask the owner

| Branch | Tag |
|---|---|
| main | rel-{n} |

```sh
git tag -s rel-{n} && git push --tags
```

"""
CHINESE = "## 第 {n} 步\n\n合并更新日志之后再打标签，已经推送的标签不要移动。\n\n- 检查构建\n\n"
SCRIPT = "def tag_{n}(repo):\n    return repo.create_tag('rel-{n}', sign=True)\n\n"


def repeated(section: str, tokens: int) -> str:
    times = tokens // count_tokens(section.format(n=100)) + 1
    return "".join(section.format(n=100 + n % 900) for n in range(times))


def main() -> int:
    shapes = {
        "one English body": {"SKILL.md": HEAD + repeated(ENGLISH, TOKENS)},
        "one Chinese body": {"SKILL.md": HEAD + repeated(CHINESE, TOKENS)},
        "one script": {"SKILL.md": HEAD + "Run it.\n", "tag.py": repeated(SCRIPT, TOKENS)},
        "500 references": {"SKILL.md": HEAD + "Read on.\n"}
        | {f"references/{n}.md": repeated(ENGLISH, TOKENS // 500) for n in range(500)},
    }
    passed = True
    for shape, texts in shapes.items():
        skill = parse_skill({path: File(text.encode()) for path, text in texts.items()}, "releases")
        start = time.process_time()
        summary = build_twin(skill).summary
        seconds = time.process_time() - start
        gap = f"largest gap {summary.worst_gap_pct:.2f}%"
        print(f"{shape:18}{summary.skill_tokens:>9,} tokens {seconds:5.2f} s  {gap}")
        passed &= summary.matched and seconds < LIMIT_SECONDS
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
