"""What `view` shows of an edit, a package, a judge and an agent's steps, in Chromium."""

import json
from contextlib import chdir
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke
from tests.support.files import about, commit, git, write, write_skill
from tests.support.judges import questions
from tests.support.runs import BODY, RIGHT, RULE, reader, run, setup
from tests.support.stand_in import StandIn, tool
from upliftbench.harnesses.prompts import ASIDES

pytestmark = pytest.mark.system

ROWS = "nav tr[data-kinds]:visible th a"
AS_GIVEN = "\n::selection { color: red }\n##[group] x\n```python\nprint('a <b>')\n```"
LOG = r"for n in $(seq 60); do printf '\033[32mok %s\033[0m\n' $n; done; echo FAILED here"


def address():
    return invoke("view", env={"CI": "true"}).split()[-1]


def fits(page):
    widths = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
    return page.locator("html, nav, main").evaluate_all(widths) == 0


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A run, and then one against HEAD after the rule was changed."""
    with chdir(tmp_path_factory.mktemp("edit")), StandIn(reader) as server:
        setup(covers=["Releases"])
        git(Path(), "init", "-q")
        commit()
        run(server)
        write_skill(Path("releases"), BODY.replace("heliotrope", "secret"))
        run(server, against="HEAD")
        return address()


def test_an_edit_opens_on_the_cards_lead_with_its_diff_above_old_and_new(edited, open_page, screen):
    page = open_page(edited, **screen)
    assert page.inner_text(".lead b") == "Worse"
    page.click(ROWS)
    old, new, *_ = page.locator(".arms article:visible").all()
    assert old.inner_text().startswith(" Old (HEAD)") and new.inner_text().startswith(" New")
    if screen["viewport"]["width"] == 1280:
        assert old.bounding_box()["y"] == new.bounding_box()["y"] < 600
    assert fits(page)
    assert RULE in page.inner_text(".diff .removed >> nth=-1")
    assert "secret" in page.inner_text(".diff .added >> nth=-1")
    colours = "all => all.map(line => getComputedStyle(line).color)"
    assert len(set(page.locator(".diff :is(.added, .removed)").evaluate_all(colours))) == 2
    assert page.inner_text(".cause:visible") == 'The agent had "Releases", and did not follow it.'


@pytest.mark.parametrize("first_pair", ["heliotrope", "No."])
def test_a_broken_tasks_scores_are_the_checks_own_whatever_its_first_pair(open_page, first_pair):
    def slow_to_show(call):
        if "release 1" not in call.prompt:
            return "heliotrope"
        return reader(call) if any(aside in call.system for aside in ASIDES) else first_pair

    flags = setup(2, split="held-out", covers=["Releases"])
    git(Path(), "init", "-q")
    commit()
    write_skill(Path("releases"), BODY.replace("heliotrope", "secret"))
    with StandIn(slow_to_show) as server:
        flags += server.flags()
        card = json.loads(cli("check", *flags, "--format=json", code=1).out)["tier1"]
        assert "Held out: t1." in cli("check", *flags, code=1).out
    (task,) = card["edit"]["search"]["broken"]
    old, new = task["old_pct"], task["new_pct"]
    assert old - new > 50
    page = open_page(address())
    cells = page.locator("nav tr[data-kinds] >> nth=0").locator("th > *, td").all_inner_texts()
    assert cells == ["t1", "broke", "held out", f"{old:.0f}%", f"{new:.0f}%", f"−{old - new:.0f}"]
    assert page.inner_text("article:visible h3 small >> nth=0") == f"{old:.0f}%"
    assert "Held out: t1." in page.inner_text("main") and page.is_visible("#task\\=t1 .cause")
    assert "also count the further trials" in page.inner_text("nav")


def test_a_failed_held_out_task_warns_the_author_and_no_visitor():
    with StandIn(lambda _: "No.") as server:
        text = invoke("run", *setup(1, split="held-out"), *server.flags(), "--save")
    assert "Held out: t0." in text
    invoke("site")
    (page,) = Path("site/cards").glob("*.html")
    assert "t0" in page.read_text("utf-8") and "Held out" not in page.read_text("utf-8")


def test_with_no_failing_task_it_opens_on_the_lowest_score_and_not_the_lowest_gain(open_page):
    def knows_the_first(call):
        if "release 0" in call.prompt:
            return "heliotrope, heliotrope at noon"
        return f"{reader(call)}, heliotrope" if RULE in call.system else "No."

    wanted = ("heliotrope", "heliotrope, heliotrope", "noon")
    setup(2, grader=[{"kind": "exact", "contains": words} for words in wanted])
    with StandIn(knows_the_first) as server:
        run(server, repeats=1)
    page = open_page(address())
    assert page.locator(ROWS).all_inner_texts() == ["t1", "t0"]
    assert "further trials" not in page.inner_text("nav") and "held out" not in page.content()


def test_sections_lead_to_their_tasks_and_the_history_plots_both_runs(edited, open_page, screen):
    page = open_page(edited, **screen)
    page.click("a[href='#sections']")
    assert page.locator("#sections .tasks a").count() == 6 and fits(page)
    page.click("#sections .tasks a >> nth=2")
    assert page.inner_text("main h2:visible") == "t2" and page.is_visible(".diff") and fits(page)
    page.goto(f"{edited}#history")
    first, second = (dot.bounding_box() for dot in page.locator(".history circle").all())
    assert first["x"] < second["x"] and first["y"] < second["y"]
    assert page.locator("#history .pill").all_inner_texts() == ["Helps", "Worse"]
    assert not page.is_visible(".diff") and fits(page)


def test_a_package_is_grouped_by_skill_with_the_harmful_one_first(open_page, screen):
    tasks = []
    for name in ("aids", "spoils"):
        write_skill(Path("kit", name), f"# Notes\n\nThis one {name} you.", description=about(name))
        tasks += [
            {"id": f"t{len(tasks) + n}", "skill": name, "prompt": f"{name} {n}?", "grader": RIGHT}
            for n in range(4)
        ]
    write(Path(), {"tasks.yaml": json.dumps({"name": "kit", "tasks": tasks})})

    def script(call):
        knows = "one aids you" in call.system or "spoils" in call.prompt
        return "heliotrope" if knows and "one spoils you" not in call.system else "No."

    with StandIn(script) as server:
        run(server, skill="kit")
    page = open_page(address(), **screen)
    assert page.inner_text(".lead b") == "1 of 2 skills hurts"
    assert page.locator("tr.skill").all_inner_texts() == ["spoils Hurts", "aids Helps"]
    page.fill("input", "aids")
    assert page.locator(ROWS).all_inner_texts() == ["t0", "t1", "t2", "t3"]
    page.click(ROWS)
    page.click(".arms article:visible >> nth=-1 >> h3 a")
    assert page.inner_text("main h2:visible") == "System prompt Treatment · aids" and fits(page)


def test_an_edited_skill_of_a_package_has_the_verdict_of_its_edit(open_page):
    names = ("broken", "reworded")
    tasks = [{"id": x, "skill": x, "prompt": f"{x}?", "grader": RIGHT} for x in names]
    write(Path(), {"tasks.yaml": json.dumps({"name": "kit", "tasks": tasks})})
    for name in names:
        write_skill(Path("kit", name), BODY, description=about(name))
    git(Path(), "init", "-q")
    commit()
    for name, body in zip(names, ("Say nothing.", f"{BODY} Thanks."), strict=True):
        write_skill(Path("kit", name), body, description=about(name))
    with StandIn(reader) as server:
        run(server, skill="kit", against="HEAD")
    page = open_page(address())
    assert page.inner_text("tr.skill >> nth=0") == "broken Worse"
    assert page.locator(".diff:visible summary").all_inner_texts() == [
        "What the edit changed in broken"
    ]


def judged(call):
    if "Questions:" not in call.prompt:
        return AS_GIVEN
    about_each = {"date": "yes", "cost": "no", "tone": "5", "depth": "2"}
    asked = [next(word for word in about_each if word in text) for text in questions(call)]
    given = {n: about_each[word] for n, word in enumerate(asked, 1)}
    reason = " ".join(f"{n}. See the {word}." for n, word in enumerate(asked, 1))
    return json.dumps({"reason": reason, **given})


def test_an_answer_is_as_given_and_each_mark_has_its_scale_and_reason(open_page, screen):
    scale = {"1": "Poor.", "5": "Good."}
    checks = [
        {"kind": "rubric", "checklist": ["names a date", "names a cost"], "name": "facts"},
        {"kind": "rubric", "dimensions": {"tone": scale, "depth": scale}},
        {"kind": "exact", "seeded": ["selection", "leak", "race"]},
        {"kind": "exact", "contains": ["selection"], "name": "passed"},
    ]
    setup(1, grader=checks)
    with StandIn(judged) as server:
        run(server, judge="openai:judge", arms=["treatment"], repeats=1)
    page = open_page(f"{address()}#task=t0", **screen)
    assert page.text_content(".answer").strip() == AS_GIVEN.strip()
    assert page.inner_text(".answer .string") == "'a <b>'"
    assert [" ".join(text.split()) for text in page.locator(".marks li").all_inner_texts()] == [
        "yes names a date See the date.",
        "no names a cost See the cost.",
        "5 of 5 tone See the tone.",
        "2 of 5 depth See the depth.",
    ]
    assert page.inner_text(".reason") == "misses 2 of 3 seeded issues: /leak/, /race/"
    assert page.locator(".check").all_inner_texts() == ["facts 50%", "rubric 62%", "exact 33%"]
    assert fits(page)


def worker(call):
    steps = [
        tool("load_skill", name="releases"),
        tool("bash", command=LOG),
        tool("write_file", path="tag.py", content="import os\n"),
    ]
    if "release 1" in call.prompt or "load_skill" not in str(call.tools):
        return "No."
    return steps[len(call.tool_results)] if len(call.tool_results) < len(steps) else reader(call)


def test_loading_is_marked_and_steps_read_as_commands_files_and_logs(open_page, screen):
    setup(2, tools=["bash", "write_file"])
    with StandIn(worker) as server:
        run(server, activation="auto", arms=["treatment"], repeats=1)
    page = open_page(address(), **screen)
    assert page.inner_text("nav tr[data-kinds] >> nth=0 >> .pill") == "not loaded"
    page.select_option("select", "loaded")
    assert page.locator(ROWS).all_inner_texts() == ["t0"]
    page.click(ROWS)
    page.click(".steps:visible > summary")
    page.click("summary:visible:has-text('Changes')")
    titles = page.locator(".step h5:visible").all_inner_texts()
    assert titles == ["Asked for the skill releases", "Ran", "Wrote tag.py"]
    assert page.inner_text(".step.run .code") == LOG
    shown = page.inner_text(".step.run .result")
    assert "ok 60\nFAILED here" in shown and "ok 1\n" not in shown and "[32m" not in shown
    assert page.inner_text(".step.write .keyword") == "import"
    assert "+import os" in page.inner_text(".added:visible >> nth=-1") and fits(page)


def test_a_low_and_a_high_score_differ_in_colour(open_page, screen):
    setup(2, grader={"kind": "exact", "seeded": list("123456789")})
    with StandIn(lambda call: "123" if "release 0" in call.prompt else "12345678") as server:
        run(server, arms=["treatment"], repeats=1)
    cells = open_page(address(), **screen).locator("nav a.score")
    assert cells.all_inner_texts() == ["33%", "89%"]
    assert len(set(cells.evaluate_all("all => all.map(x => getComputedStyle(x).background)"))) == 2
