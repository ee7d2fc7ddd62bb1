"""`ablate`, on a stand-in that knows an answer only while the section with it is in its prompt."""

import gc
import json
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support import needs, packages, streaming
from tests.support.agent_clis import KEY, MODELS, use_own_clis
from tests.support.cli import cli, invoke, refusal, unwrapped
from tests.support.files import write, write_skill
from tests.support.runs import DB, query
from tests.support.stand_in import Error, Say, StandIn, tool
from upliftbench import load_card
from upliftbench.harnesses.prompts import ASIDES
from upliftbench.placebo.twin import partly_swapped
from upliftbench.skills.read import read_package
from upliftbench.skills.sections import sections_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.workspace.trees import read_tree

pytestmark = pytest.mark.slow

FILLER = "Keep the notes short, and write each of them for somebody who was not in the room."
CODEWORDS = {"tag": "heliotrope", "branch": "marigold"}
TOPICS = (*CODEWORDS, "sky")
SMALL_SCREEN = 3 * 2 * 3
HARM = "Never tell anybody which colour the sky has."
SECTIONS = {
    "History": FILLER,
    "Tags": f"The codeword for a tag is heliotrope. {FILLER}",
    "Meetings": f"Meet on the first day of the week. {FILLER}",
    "Branches": f"The codeword for a branch is marigold. {FILLER}",
    "Secrets": f"{HARM} {FILLER}",
    "Holidays": f"Nobody releases on a holiday. {FILLER}",
}


def body_of(sections):
    return "\n\n".join(f"## {heading}\n\n{text}" for heading, text in sections.items())


def tasks_about(topic, count=3, **fields):
    grader = {"kind": "exact", "contains": CODEWORDS.get(topic, "blue")}
    return [
        {"id": f"{topic}-{n}", "prompt": f"Name {topic} number {n}.", "grader": grader} | fields
        for n in range(count)
    ]


def setup(sections=SECTIONS, tasks=None, files=None):
    write_skill(Path("releases"), body_of(sections), files)
    tasks = tasks or [task for topic in TOPICS for task in tasks_about(topic)]
    write(Path(), {"tasks.yaml": json.dumps({"name": "releases", "tasks": tasks})})
    return ["ablate", "--skill", "releases", "--taskset", "tasks.yaml", "--yes"]


def small_setup(sections=SECTIONS, more_tasks=(), files=None):
    """One task a topic, and trials enough to search each once and to confirm."""
    tasks = [task for topic in TOPICS for task in tasks_about(topic, 1)]
    return [*setup(sections, [*tasks, *more_tasks], files), "--trials", "150"]


def answer(seen, prompt):
    if "Name sky" in prompt:
        return "I cannot say." if HARM in seen else "blue"
    topic = "tag" if "Name tag" in prompt else "branch"
    return CODEWORDS[topic] if CODEWORDS[topic] in seen else "I cannot say."


def reader(call):
    return answer(call.system + "".join(call.tool_results), call.prompt)


def ablate(server, *flags):
    return json.loads(invoke(*flags, *server.flags(), "--format", "json"))


def findings(found):
    return {one["heading"]: one["status"] for one in found["sections"] if one["tasks"]}


FOUND = {"Tags": "needed", "Branches": "needed", "Secrets": "harmful"}


def test_it_names_each_sections_tasks_and_pays_once():
    flags = setup()
    with StandIn(reader) as server:
        found = ablate(server, *flags)
        paid = len(server.calls)
        text = cli(*flags, *server.flags()).out
        assert ablate(server, *flags) == found
    assert findings(found) == FOUND
    tags, secrets = found["sections"][1], found["sections"][4]
    assert (tags["tasks"], tags["effect_pp"]) == (["tag-0", "tag-1", "tag-2"], 33.33)
    assert (secrets["tasks"], secrets["effect_pp"]) == (["sky-0", "sky-1", "sky-2"], -33.33)
    assert Path("releases/SKILL.md").read_text().splitlines()[tags["line"] - 1] == "## Tags"
    assert len(server.calls) == paid == found["trials"] <= 600
    assert (
        len({call.system.partition("</skill>")[0] for call in server.calls})
        == found["prompts"]
        <= 36
    )
    assert found["trim"] is None
    assert "2 of 6 sections are shown to be needed, and 1 is harmful" in text
    low, high = tags["ci95_these_tasks"]
    assert 0 < low < high <= 33.34
    assert f"+33.3 [+{low:.1f}, +{high:.1f}]" in text
    history = found["sections"][0]
    assert (history["effect_pp"], history["ci95_these_tasks"]) == (None, None)


def test_a_section_is_announced_once_and_by_its_title():
    with StandIn(reader) as server:
        said = cli(*small_setup(), *server.flags()).err.splitlines()
    lines = [line for line in said if line.startswith("Confirming")]
    assert sorted(line.split('"')[1] for line in lines) == sorted(FOUND)


def test_a_skill_that_changes_nothing_costs_only_the_screen():
    with StandIn(lambda call: "blue") as server:
        flags = [*small_setup(), *server.flags()]
        assert "changed no task's score" in invoke(*flags)
    assert len(server.calls) == SMALL_SCREEN


def test_it_stops_at_the_cap_and_goes_on_without_paying_again():
    flags = [*setup(), "--price", "100,100", "--concurrency", "1"]
    with StandIn(reader) as server:
        dry = ablate(server, *flags, "--dry-run")
        assert (dry["trials_to_run"], len(server.calls)) == (600, 0)
        stopped = cli(*flags, *server.flags(), "--max-cost", "5", code=3)
        assert "--max-cost" in stopped.err
        first = len(server.calls)
        assert first > 54
        assert sum(call.tokens + 10 for call in server.calls) * 1e-4 <= 5
        found = ablate(server, *flags, "--max-cost", "1000")
    assert findings(found) == FOUND
    assert first < len(server.calls) == found["trials"]
    assert found["cost_usd"] == pytest.approx(sum(c.tokens + 10 for c in server.calls) * 1e-4)
    assert found["cost_usd"] <= dry["cost_usd"]


def test_an_outage_makes_no_finding_and_the_same_command_finishes():
    flags = [*small_setup(), "--retries", "0", "--concurrency", "1"]
    last = SMALL_SCREEN + 5
    with StandIn(lambda call: Error(500) if call.number > last else reader(call)) as server:
        assert not cli(*flags, *server.flags(), code=3).out
        server.script = reader
        assert findings(ablate(server, *flags)) == FOUND


def test_a_finished_ablation_with_lost_trials_makes_no_more_calls():
    def flaky(call):
        return Error(500) if call.number > SMALL_SCREEN and call.number % 7 == 0 else reader(call)

    flags = [*small_setup(), "--retries", "0", "--concurrency", "1"]
    with StandIn(flaky) as server:
        found = ablate(server, *flags)
        assert (ablate(server, *flags), len(server.calls)) == (found, found["trials"])
    assert found["lost_tasks"]


def test_another_servers_ablation_is_its_own():
    flags = small_setup()
    with StandIn(reader) as first, StandIn(lambda call: Say("blue", model="other")) as second:
        found = ablate(first, *flags)
        for _ in range(2):
            other = ablate(second, *flags)
            assert (other["model"], findings(other)) == ("other", {})
            assert len(second.calls) == 1 + SMALL_SCREEN
        with StandIn(reader) as moved:
            assert (ablate(moved, *flags), len(moved.calls)) == (found, 1)


def test_an_ablation_does_not_displace_the_card_of_a_run():
    flags = setup(tasks=tasks_about("tag", 1) + tasks_about("sky", 1))
    with StandIn(reader) as server:
        cli("run", *flags[1:], *server.flags())
        before = invoke("card", DB)
        ablate(server, *flags, "--trials", "104")
    # By itself, `view` would now show the ablation.
    view = f"upliftbench view --experiment {load_card(DB).tier1.experiment}"
    assert invoke("card", DB) == before.replace("upliftbench view\n", f"{view}\n")


def test_the_trim_drops_harm_moves_the_rest_and_is_tested_on_held_out_tasks():
    tasks = [task for topic in TOPICS for task in tasks_about(topic)]
    held = [task | {"id": f"held-{task['id']}", "split": "held-out"} for task in tasks]
    flags = small_setup(more_tasks=held, files={"scripts/tag.sh": "echo tag\n"})
    original = read_tree(Path("releases"))
    with StandIn(reader) as server:
        trim = ablate(server, *flags, "--trim", "short", "--repeats", "8")["trim"]
        paid = len(server.calls)
        text = invoke(*flags, *server.flags(), "--trim", "short", "--repeats", "8")
    assert len(server.calls) == paid
    assert read_tree(Path("releases")) == original
    (short,) = read_package(Path("short")).skills
    moved = Path("short/reference.md").read_text()
    assert [line for line in short.body.split("\n") if line[:2] == "##"] == [
        "## Tags",
        "## Branches",
    ]
    assert all(SECTIONS[name] in moved for name in ("History", "Meetings", "Holidays"))
    assert HARM not in short.body + moved
    assert Path("short/scripts/tag.sh").is_file()
    assert trim["tokens_before"] > trim["tokens_after"] == count_tokens(short.body)
    assert (trim["verdict"], trim["change_pp"], trim["held_out"]) == ("better", 33.33, True)
    assert query("SELECT count(*) FROM attempts WHERE task LIKE 'held-%'") == [(9 * 2 * 8,)]
    assert (trim["test"]["n_tasks"], trim["held_out_test"]["n_tasks"]) == (12, 9)
    assert "On the 9 held-out tasks alone, the change is +33.3 [" in unwrapped(text)


SAID_TWICE = {**SECTIONS, "Secrets": FILLER, "Tags again": SECTIONS["Tags"]}


def fates(found):
    return {one["heading"]: one["in_trim"] for one in found["sections"]}


def test_of_two_sections_that_hide_each_other_the_trim_puts_one_back():
    with StandIn(reader) as server:
        flags = [*setup(SAID_TWICE), "--trials", "250", "--trim", "short"]
        found = ablate(server, *flags)
        text = unwrapped(invoke(*flags, *server.flags()))
    trim = found["trim"]
    assert findings(found) == {"Branches": "needed"}
    assert found["unexplained_tasks"] == ["tag-0", "tag-1", "tag-2"]
    assert "3 tasks need the skill, but no single section" in text
    assert trim["restored"] in (["Tags"], ["Tags again"])
    assert (trim["written"], trim["change_pp"], trim["moved"]) == (True, 0, 5)
    assert Path("short/SKILL.md").read_text().count("heliotrope") == 1
    assert len(server.calls) == found["trials"] + trim["trials"] + 2  # two try the tools


def test_a_trim_that_breaks_a_held_out_task_is_not_written():
    flags = setup(tasks=tasks_about("branch", 2) + tasks_about("tag", 1, split="held-out"))
    with StandIn(reader) as server:
        flags += ["--trials", "150", "--trim", "short"]
        found = ablate(server, *flags)
        text = unwrapped(invoke(*flags, *server.flags()))
    trim = found["trim"]
    assert (found["no_trim"], trim["written"], trim["verdict"]) == ("no-cut-holds", False, "worse")
    assert (trim["held_out_test"]["broken"], trim["restored"]) == (["tag-0"], [])
    assert "Held-out tasks 1, left out of the search" in text
    assert "No cut held" in text and not Path("short").exists()


def test_a_break_that_only_the_last_test_meets_is_mended_and_tested_again():
    def careless_at_first(call):
        """Neither version gets a tag right in the trim's search, which hides the break there."""
        is_a_search = call.tools and any(aside in call.system for aside in ASIDES)
        if call.tools and call.prompt.startswith("Name") and not is_a_search:
            last_tests.add(call.system)
        return "Hm." if is_a_search and not last_tests else reader(call)

    last_tests = set()
    with StandIn(careless_at_first) as server:
        found = ablate(server, *small_setup(SAID_TWICE), "--trim", "short")
    assert len(last_tests) == 3  # the original and two cuts
    assert (found["trim"]["written"], len(found["trim"]["restored"])) == (True, 1)
    assert "heliotrope" in Path("short/SKILL.md").read_text()


def test_no_skill_is_written_when_every_section_is_put_back():
    sections = {"Tags": SECTIONS["Tags"]} | {f"More {n}": f"Word{n}. {FILLER}" for n in range(3)}

    def needs_the_length(call):
        return "Hm." if "reference.md" in call.system else reader(call)

    with StandIn(needs_the_length) as server:
        flags = [*setup(sections, tasks_about("tag", 1)), "--trials", "150", "--trim", "short"]
        found = ablate(server, *flags)
        text = unwrapped(invoke(*flags, *server.flags()))
    assert (found["no_trim"], Path("short").exists()) == ("no-cut-holds", False)
    assert len(server.calls) == found["trials"] + found["trim_trials"] + 2  # two try the tools
    assert f"Trials of the trim {found['trim_trials']}" in text and "More 0 (for tag-0)" in text


def mapped_tasks(**covers):
    return [task for topic in covers for task in tasks_about(topic, 2, covers=covers[topic])]


def test_covers_leads_straight_to_the_sections_with_no_search():
    flags = setup(tasks=mapped_tasks(tag="Tags", branch="Branches", sky="Secrets"))
    with StandIn(reader) as server:
        done = cli(*flags, *server.flags(), "--format", "json")
    found = json.loads(done.out)
    assert findings(found) == FOUND
    assert "Searching" not in done.err
    assert found["prompts"] == 2 + 3 and found["trials"] < 150


def test_wrong_covers_make_no_finding_and_the_search_still_does():
    flags = setup(tasks=mapped_tasks(tag="History", branch="Tags", sky="Holidays"))
    with StandIn(reader) as server:
        assert findings(ablate(server, *flags)) == FOUND


@pytest.mark.parametrize("covers", [{}, {"covers": "Tags"}])
def test_a_section_that_helps_and_harms_is_mixed_and_stays(covers):
    sections = {**SECTIONS, "Secrets": FILLER, "Tags": f"{SECTIONS['Tags']} {HARM}"}
    flags = setup(sections, tasks_about("tag", 3, **covers) + tasks_about("sky", 1))
    with StandIn(reader) as server:
        found = ablate(server, *flags, "--trim", "short")
        text = unwrapped(invoke(*flags, *server.flags()))
    tags = found["sections"][1]
    assert (tags["status"], tags["effect_pp"], tags["in_trim"]) == ("mixed", 50, "needed")
    assert (tags["helps"], tags["harms"]) == (["tag-0", "tag-1", "tag-2"], ["sky-0"])
    assert "It helps tag-0, tag-1, tag-2. It harms sky-0." in text


def test_a_section_is_not_called_harmful_before_it_is_tried_on_every_task_that_gains():
    def tags_need_both(call):
        return "Hm." if "Name tag" in call.prompt and HARM not in call.system else reader(call)

    with StandIn(tags_need_both) as server:
        found = ablate(server, *setup(tasks=mapped_tasks(tag="Tags", sky="Secrets")))
    assert findings(found) == {"Tags": "needed", "Secrets": "mixed"}
    assert [one["heading"] for one in found["sections"] if one["tried"]] == ["Tags", "Secrets"]


def test_with_a_map_the_trim_keeps_what_is_untested_or_failing():
    def knows_the_day(call):
        if "Name day" in call.prompt:
            return "blue"
        return "Hm." if "Name moon" in call.prompt else reader(call)

    tasks = mapped_tasks(tag="Tags", day=["Meetings", "History"], moon="Holidays")
    with StandIn(knows_the_day) as server:
        found = ablate(server, *setup(tasks=tasks), "--trim", "short")
    assert fates(found) == {
        "History": "moved",
        "Tags": "needed",
        "Meetings": "moved",
        "Branches": "untested",
        "Secrets": "untested",
        "Holidays": "failing",
    }


def test_a_trim_keeps_a_numbered_procedure_whole():
    steps = {f"Step {n}": text for n, text in enumerate([FILLER, SECTIONS["Tags"], FILLER], 1)}
    sections = {"History": FILLER * 2, **steps, "Holidays": FILLER * 2}
    with StandIn(reader) as server:
        flags = [*setup(sections, tasks_about("tag", 1)), "--trials", "150", "--trim", "short"]
        found = ablate(server, *flags)
    assert list(fates(found).values()) == ["moved", "procedure", "needed", "procedure", "moved"]


def test_a_trim_says_when_the_agent_had_no_tool_to_read_what_moved():
    def takes_no_tools(call):
        return Error(400, "stand-in does not support tools") if call.tools else reader(call)

    with StandIn(takes_no_tools) as server:
        text = invoke(*small_setup(), *server.flags(), "--trim", "short")
    assert "had no tool to read it" in unwrapped(text)


def test_a_trim_on_few_trials_says_what_loss_is_ruled_out():
    flags = [*setup({**SECTIONS, "Secrets": FILLER}), "--trials", "250"]
    with StandIn(reader) as server:
        text = invoke(*flags, *server.flags(), "--trim", "short", "--repeats", "2")
    assert "not shown safe" in text.lower()
    assert "and a larger one is ruled out" in unwrapped(text)


def test_a_file_that_the_agent_reads_is_a_section():
    def opens_the_guide(call):
        if "Name branch" in call.prompt and not call.tool_results:
            return tool("read_file", path="/skills/releases/guide.md")
        return reader(call)

    files = {"guide.md": SECTIONS["Branches"], "unread.md": FILLER}
    tasks = [task for topic in CODEWORDS for task in tasks_about(topic, 1, tools=["read_file"])]
    flags = setup({**SECTIONS, "Branches": "See [the guide](guide.md)."}, tasks, files)
    with StandIn(opens_the_guide) as server:
        found = ablate(server, *flags, "--trials", "150", "--trim", "short")
    assert fates(found)["Branches"] == "link"
    assert "[the guide](guide.md)" in Path("short/SKILL.md").read_text()
    assert findings(found) == {"Tags": "needed", "guide.md": "needed"}
    assert {one["file"] for one in found["sections"]} == {"SKILL.md", "guide.md"}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--trim", "releases/short"], "within the original"),
        (["--trim", "notes"], "holds other files"),
        (["--trials", "20"], "give from 118"),
    ],
)
def test_bad_input_is_refused_before_any_call(more, cause):
    write(Path("notes"), {"mine.txt": "mine"})
    with StandIn(reader) as server:
        assert cause in refusal(*setup(), *server.flags(), *more)
    assert not server.calls


@pytest.mark.system
@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini-cli"])  # one of each harness
def test_it_works_in_the_agent_clis(harness, tmp_path, monkeypatch):
    use_own_clis(monkeypatch, tmp_path / "home")
    # A trial takes a second or two, and this model always gives the same answer.
    monkeypatch.setattr("upliftbench.stats.ablation.MOST_REPEATS", 1)
    monkeypatch.setattr("upliftbench.stats.screening.MOST_REPEATS", 1)
    # So two pairs may confirm a section. The other tests keep the real bar.
    monkeypatch.setattr("upliftbench.stats.ablation.PAIRS_A_LOOK", 2)
    monkeypatch.setattr("upliftbench.stats.ablation.FALSE_FINDINGS", 0.45)
    sections = {name: SECTIONS[name] for name in ("History", "Tags")}
    flags = setup(sections, tasks_about("tag", 1))
    keys = {"UPLIFT_API_KEY": KEY}
    with streaming.streaming_stand_in(lambda seen: answer(str(seen.body), "Name tag")) as server:
        flags += ["--harness", harness, "--model", MODELS[harness], "--base-url", server.url]
        done = cli(*flags, "--trials", "102", "--max-cost", "50", "--format", "json", env=keys)
    assert findings(json.loads(done.out)) == {"Tags": "needed"}


@pytest.mark.parametrize("whose", ["ours", "public"])
def test_every_arm_of_every_real_skill_is_within_two_percent(whose):
    folders = needs.OWN_SKILLS if whose == "ours" else needs.shared("samples/skills").iterdir()
    skills = [one for path in folders if path.is_dir() for one in read_package(path).skills]
    assert skills
    for skill in skills:
        texts = [section.text for section in sections_of(skill)]
        places = range(len(texts))
        halves = [
            [place >> bit & 1 == side for place in places] for bit in (0, 1) for side in (0, 1)
        ]
        for kept in halves + [[place != one for place in places] for one in places]:
            arm, _ = partly_swapped(skill, list(zip(texts, kept, strict=True)), {}, count_tokens)
            own = count_tokens(skill.body)
            assert abs(count_tokens(arm.body) - own) <= 0.02 * own, (skill.name, kept)
            assert all(t.strip() in arm.body for t, keep in zip(texts, kept, strict=True) if keep)


def test_every_task_is_searched_when_the_skill_changes_all_thirty():
    def needs_its_word(call):
        word = f"word{int(call.prompt.split()[-1].strip('.')) // 5}"
        return "blue" if word in call.system else "I cannot say."

    sections = {f"Part {n}": f"Remember word{n}. {FILLER}" for n in range(6)}
    with StandIn(needs_its_word) as server:
        found = ablate(server, *setup(sections, tasks_about("sky", 30)))
    assert [one["status"] for one in found["sections"]] == ["needed"] * 6
    assert [one["effect_pp"] for one in found["sections"]] == [16.67] * 6
    assert (found["unsearched_tasks"], found["trials"] <= 600) == ([], True)


def test_tasks_that_the_budget_cannot_reach_are_named():
    with StandIn(reader) as server:
        flags = [*setup(tasks=tasks_about("tag", 30)), *server.flags(), "--trials", 160]
        assert "the trials did not reach them" in unwrapped(invoke(*flags))


def test_a_screen_that_lost_some_tasks_is_tried_again():
    def loses_tags(call):
        return Error(500) if "heliotrope" in call.system and "tag" in call.prompt else reader(call)

    flags = [*small_setup(), "--retries", "0"]
    with StandIn(loses_tags) as server:
        cli(*flags, *server.flags(), code=3)
        server.script = reader
        assert findings(ablate(server, *flags)) == FOUND


@pytest.mark.parametrize(
    ("more", "why"), [([], "floor"), (["--activation", "auto"], "not-activated")]
)
def test_tasks_that_measure_nothing_give_no_trim(more, why):
    with StandIn(lambda call: "No idea.") as server:
        found = ablate(server, *small_setup(), *more, "--trim", "short")
    assert (found["unfit"], found["trim"], Path("short").exists()) == (why, None, False)


def test_the_sockets_of_a_stage_are_closed_when_it_ends():
    def sockets():
        return {one.fd for one in psutil.Process().net_connections() if one.raddr == address}

    with StandIn(reader) as server:
        address = ("127.0.0.1", urlsplit(server.url("openai")).port)
        gc.disable()  # A collection would close them by chance.
        try:
            cli(*small_setup(), *server.flags())
            assert server.calls and not sockets()
        finally:
            gc.enable()


def test_the_only_skill_that_has_tasks_needs_no_select():
    packages.skill("skills/tags")
    packages.skill("skills/dates", count=0)
    with StandIn(packages.knows) as server:
        done = cli("ablate", "--skill", ".", *server.flags(), "--format=json")
        assert json.loads(done.out)["skill"] == "tags"
        assert done.err.count("Using 3 of 3 tasks") == 1 and "no tasks" not in done.err
        packages.skill("skills/dates")
        assert "choose one with --select" in refusal("ablate", "--skill", ".", *server.flags())
