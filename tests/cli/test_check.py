"""`upliftbench check`, on a skill whose every section one task needs."""

import json
import random
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import packages
from tests.support.agent_clis import KEY, MODELS, use_own_clis
from tests.support.cli import cli, refusal, unwrapped
from tests.support.files import commit, git, write, write_skill
from tests.support.needs import program
from tests.support.runs import DB, query
from tests.support.stand_in import Error, Say, StandIn
from tests.support.streaming import streaming_stand_in
from upliftbench import load_card
from upliftbench.harnesses.prompts import ASIDES
from upliftbench.store.database import Database
from upliftbench.store.trials import get_attempt

TOPICS = ["tags", "dates", "links", "tables", "quotes", "footnotes", "images", "lists"]


def section(topic):
    return f"## {topic.title()}\n\nThis is the secret of {topic}."


def body(*, without=(), more=""):
    return "\n\n".join([*(section(topic) for topic in TOPICS if topic not in without), more])


def edit(**changes):
    write_skill(Path("skills/notes"), body(**changes))


def project(covers=True, topics=TOPICS, **fields):
    tasks = [
        {"id": topic, "prompt": f"Ask {topic} now", "grader": packages.RIGHT}
        | ({"covers": [topic]} if covers else {})
        | fields
        for topic in topics
    ]
    write_skill(Path("skills/notes"), body(), {"evals/taskset.yaml": packages.taskset(tasks)})
    write(Path(), {".gitignore": ".uplift\n"})
    commit()


@pytest.fixture
def server():
    with StandIn(packages.knows) as running:
        yield running


def check(server, *flags, **options):
    return cli("check", *server.flags(), *flags, **options)


def checked(server, *flags, code=0):
    return json.loads(check(server, *flags, "--format=json", code=code).out)["tier1"]


def test_a_mended_task_is_named_and_nothing_is_claimed_of_it(server):
    project(covers=False, topics=[*TOPICS, "maths"])
    edit(more=section("maths"))
    text = unwrapped(check(server).out)
    assert "No broken task found" in text
    assert "the new version did better on maths. One pair can differ by chance." in text


def test_a_long_answer_is_folded_between_its_words():
    project(topics=["links"])
    edit(without=["links"])
    with StandIn(lambda call: f"{packages.knows(call)}{' whichever' * 20}") as server:
        lines = check(server, code=1).out.splitlines()
    words = [word for line in lines if "│" in line for word in line.split()]
    assert words.count("whichever") == 40


def test_it_names_the_task_its_section_and_both_answers_and_stops_there(server):
    project()
    edit(without=["links"])
    done = check(server, code=1)
    text = unwrapped(done.out)
    assert "A task broke (against HEAD, on exactly these 8 tasks)" in text
    assert (
        'links It scored 100% before and 0% now, in 9 pairs of trials. It covers "Links" (removed).'
        in text
    )
    assert "An old answer │ right A new answer │ no Why it failed" in text
    assert "Failed: the edit is worse, since it broke links." in done.err
    assert packages.topics(server) == dict.fromkeys(TOPICS, 2) | {"links": 18}
    assert {arm for (arm,) in query("SELECT arm FROM attempts")} == {"HEAD", "treatment"}
    assert check(server, code=1).out == done.out
    assert len(server.calls) == 32


def test_a_harmless_edit_passes_and_is_not_called_safe(server):
    project()
    edit(more="## Tone\n\nBe brief.")
    text = unwrapped(check(server).out)
    assert "No broken task found" in text
    assert "from 100% to 0% in about 99% of runs" in text
    assert "does not show that the edit is safe" in text
    assert 'No task covers "Tone" (added).' in text
    calls = len(server.calls)
    assert 16 < calls <= 60
    assert "of which 0 are still to run" in check(server, "--dry-run").out
    assert "The edit is safe" in check(server, "--margin", 60).out
    assert len(server.calls) == calls


def test_without_covers_it_still_finds_the_task_and_names_the_change(server):
    project(covers=False)
    edit(without=["images"])
    text = unwrapped(check(server, code=1).out)
    assert "broke images" in text
    assert 'not known whether any tests "Images" (removed)' in text


def test_a_gutted_skill_with_one_task_is_caught(server):
    project(topics=["tags"])
    edit(without=TOPICS)
    assert checked(server, code=1)["edit"]["broken"] == ["tags"]


def test_a_budget_that_could_show_no_loss_exits_3_and_spends_nothing(server):
    project()
    edit(without=["links"])
    line = check(server, "--trials", 20, code=3).err.splitlines()[-1]
    assert "20 trials could show no loss on 8 tasks" in line
    assert not server.calls
    least = int(line.partition("--trials ")[2].split()[0])
    check(server, "--trials", least - 1, code=3)
    check(server, "--trials", least, code=1)


def test_the_dry_run_prices_the_whole_budget_and_calls_no_model(server):
    project()
    edit(without=["links"])
    out = check(server, "--dry-run").out
    assert "at most 60, of which 60 are still to run" in out
    assert '"Links" (removed), covered by links' in out
    assert not server.calls
    plan = json.loads(check(server, "--dry-run", "--format=json").out)["plan"]
    assert "A task broke" in cli("run", "--plan", plan, "--fail-on=worse", code=1).out


def test_it_obeys_the_cap_and_goes_on_from_there(server):
    project(limits={"output_tokens": 10})
    edit(without=["links"])
    paid = ["--price", "0,1000", "--max-reasoning-tokens", 0, "--concurrency", 4]
    done = check(server, *paid, "--max-cost", 0.215, code=3)
    assert "No verdict" in done.out
    assert 16 < len(server.calls) <= 21
    cli("card", DB, "--fail-on=worse", code=3)
    assert checked(server, *paid, "--max-cost", 5, code=1)["edit"]["broken"] == ["links"]
    assert len(server.calls) == len(query("SELECT id FROM attempts"))


def test_more_trials_go_on_with_the_same_bet(server):
    project()
    edit(more="Be brief.")
    check(server)
    bets = query("SELECT * FROM bets")
    check(server, "--trials", 100)
    assert query("SELECT * FROM bets")[: len(bets)] == bets
    assert 60 < len(server.calls) <= 100


def test_a_chosen_pair_shares_a_sentence_that_varies_between_pairs(server):
    project()
    edit(more="Be brief.")
    check(server, "--concurrency", 1)
    endings = [call.system.splitlines()[-1] for call in server.calls]
    assert set(endings[:16]) == {"</skill>"}
    assert endings[16::2] == endings[17::2]
    assert len(set(endings[16:])) > 5 and set(endings[16:]) <= set(ASIDES)


def test_a_task_that_passes_only_on_one_exact_prompt_is_not_called_broken(server):
    def fragile(call):
        is_exact = "brief" not in call.system and call.system.endswith("</skill>")
        return "right" if is_exact or "tags" not in call.prompt else "no"

    project()
    edit(more="Be brief.")
    server.script = fragile
    assert checked(server)["edit"]["broken"] == []


def test_graded_scores_work(server):
    project(grader=[{"kind": "exact", "contains": word} for word in ("right", "fine")])
    edit(without=["dates"])
    server.script = lambda call: f"{packages.knows(call)}, fine"
    (task,) = checked(server, code=1)["edit"]["search"]["broken"]
    assert (task["id"], task["old_pct"], task["new_pct"]) == ("dates", 100, 50)


def test_a_lost_trial_is_tried_again_and_one_that_stays_lost_leaves_no_verdict(server):
    def outage(last_call):
        def script(call):
            is_chosen = not call.system.endswith("</skill>")
            is_down = is_chosen and "secret of links" not in call.system
            if is_down and len(server.calls) <= last_call:
                return Error(500)
            return packages.knows(call)

        return script

    project()
    edit(without=["links"])
    server.script = outage(10_000)
    assert "No verdict" in check(server, "--retries", 0, code=3).out
    server.script = packages.knows
    assert checked(server, code=1)["edit"]["broken"] == ["links"]
    server.script = outage(len(server.calls) + 24)
    assert checked(server, "--retries", 0, "--db", ".uplift/b.db", code=1)["edit"]["broken"] == [
        "links"
    ]


def test_a_search_that_an_outage_or_the_cap_cut_short_passes_no_gate(server):
    project(topics=["tags"], limits={"output_tokens": 10})
    edit(more="Be brief.")
    paid = ["--price", "0,1000", "--max-reasoning-tokens", 0, "--max-cost", 0.035]
    assert 'errors="1"' in check(server, *paid, "--format=junit", code=3).out
    cli("card", DB, "--fail-on=worse", code=3)
    server.script = lambda call: "right" if call.system.endswith("</skill>") else Error(500)
    assert "No verdict" in check(server, "--retries", 0, code=3).out


def test_a_task_that_loses_every_pair_does_not_pass_when_the_trials_run_out(server):
    project(grader=[{"kind": "exact", "contains": word} for word in ("right", "fine", ",")])
    edit(without=["dates"])
    server.script = lambda call: f"{packages.knows(call)}, fine"
    done = check(server, code=3)
    assert "ran out before they could show whether the edit broke dates" in unwrapped(done.out)
    assert "give --trials 120" in done.err
    check(server, "--trials", 120, code=1)


def test_a_mended_grader_does_not_pass_on_the_pairs_that_the_old_one_chose(server):
    project(grader={"kind": "exact", "regex": "."})
    edit(without=["links"])
    check(server)
    tasks = Path("skills/notes/evals/taskset.yaml")
    tasks.write_text(tasks.read_text().replace('"."', '"right"'))
    check(server, code=3)
    assert checked(server, "--trials", 120, code=1)["edit"]["broken"] == ["links"]


def test_a_skill_that_fails_everything_in_both_versions_cannot_pass(server):
    project()
    edit(more="Be brief.")
    server.script = lambda call: "no"
    assert "Both versions failed nearly every task" in check(server, code=2).out


def test_on_a_branch_it_compares_with_the_merge_base(server):
    project()
    git(".", "switch", "-qc", "shorter")
    edit(without=["links"])
    commit()
    git(".", "switch", "-q", "main")
    assert "No skill has been edited since HEAD" in check(server).out
    edit(more="Somebody else wrote this later.")
    commit()
    git(".", "switch", "-q", "shorter")
    assert checked(server, code=1)["edit"]["against"] == "main"
    assert not any("Somebody else" in call.system for call in server.calls)
    check(server, "--against", "HEAD")


def test_a_clone_of_one_branch_does_not_pass_for_unchanged(server, tmp_path_factory):
    project()
    git(".", "switch", "-qc", "shorter")
    edit(without=["links"])
    commit()
    git(".", "switch", "-q", "main")
    clone = tmp_path_factory.mktemp("clone")
    git(".", "clone", "-q", "--depth=1", "-b", "shorter", Path.cwd().as_uri(), clone)
    assert "fetch-depth: 0" in refusal("check", *server.flags(), cwd=clone)
    env = {"GITHUB_BASE_REF": "main"}
    git(".", "switch", "-q", "shorter")
    git(".", "clone", "-q", ".", whole := tmp_path_factory.mktemp("whole"))
    check(server, cwd=whole, code=1)
    assert "--against main: no such" in refusal("check", *server.flags(), cwd=clone, env=env)


def test_outside_git_it_says_what_it_needs(server):
    packages.skill("notes")
    program("git")
    assert "the old version comes from git" in refusal("check", *server.flags())


def test_in_a_package_only_edited_skills_run_and_new_ones_are_named(server):
    for name in ("alpha", "beta", "gamma", "delta"):
        packages.skill(f"skills/{name}")
    commit()
    packages.skill("skills/fresh", count=0)
    assert "no old version of fresh" in check(server).out
    packages.skill("skills/alpha", packages.body("alpha") + " Be brief.")
    packages.skill("skills/beta", packages.GUTTED)
    packages.skill("skills/gamma", count=4)
    assert "at most 120" in check(server, "--dry-run").out
    done = check(server, code=1)
    assert "fresh is new" in done.out
    assert "beta (worse)" in done.err
    assert packages.topics(server).keys() == {"alpha", "beta"}


def test_a_changed_description_is_named_after_the_rest_is_checked(server):
    project()
    write_skill(Path("skills/notes"), body(more="Be brief."), description="Use it for notes.")
    done = check(server, "--margin", 60, code=2)
    assert "No broken task found" in done.out and "The edit is safe" not in done.out
    assert "--activation auto" in done.err
    calls = len(server.calls)
    check(server, "--untested", "description:*")
    assert len(server.calls) == calls


def test_a_context_file_is_found_and_checked(server):
    tasks = [
        {"id": x, "prompt": f"Ask {x} now", "grader": packages.RIGHT, "covers": x} for x in TOPICS
    ]
    commit(write(Path(), {"AGENTS.md": body(), "tasks.yaml": packages.taskset(tasks)}))
    write(Path(), {"AGENTS.md": body(without=["lists"])})
    run = checked(server, "--taskset", "tasks.yaml", code=1)
    assert run["edit"]["broken"] == ["lists"]
    assert [(x["file"], x["heading"], x["tasks"]) for x in run["changes"]] == [
        ("AGENTS.md", "Lists", ["lists"])
    ]


def test_a_changed_context_file_beside_skills_is_named(server):
    write(Path(), {"AGENTS.md": body()})
    project()
    write(Path(), {"AGENTS.md": "Nothing."})
    assert "checked only by --skill AGENTS.md" in check(server).err


def test_junit_fails_the_broken_task_and_keeps_answers_as_text(server):
    hostile = "]]></failure>\x00\n::error::x\n``` <b>@all"
    server.script = lambda call: "right" if packages.knows(call) == "right" else hostile
    project()
    edit(without=["links"])
    out = check(server, "--format=junit", code=1).out
    root = ElementTree.fromstring(out)
    failed = [case for case in root.iter("testcase") if case.find("failure") is not None]
    assert [case.get("name") for case in failed] == ["links", "The whole check"]
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("9", "2", "0")
    assert "]]></failure>�\n::error::x" in failed[0].find("failure").text
    assert "\n::" not in out
    markdown = check(server, "--format=markdown", code=1).out
    assert "````text\n]]></failure>" in markdown and "\n::" not in markdown


def test_junit_has_an_error_when_the_gate_cannot_tell(server):
    project()
    assert ElementTree.fromstring(check(server, "--format=junit").out).get("skipped") == "1"
    edit(more="Be brief.")
    assert 'errors="1"' in check(server, "--format=junit", "--trials", 2, code=3).out
    server.script = lambda call: "no"
    assert ElementTree.fromstring(check(server, "--format=junit", code=2).out).get("errors") == "1"


def test_a_check_is_saved_pooled_and_read_back_with_its_verdict(server):
    project()
    edit(without=["links"])
    cli("run", "--skill", "skills/notes", *server.flags(), "--repeats=1", "--save")
    ran = checked(server, code=1)
    cli("card", DB, "--experiment", ran["experiment"], "--save")
    assert len(list(Path("results").glob("*.json"))) == 2
    (saved,) = Path("results").glob("*--check.json")
    assert "Links" not in saved.read_text() and not load_card(saved).tier1.answers
    pooled = ["pool", DB, "--experiment", ran["experiment"]]
    for source in (["card", saved], ["card", saved.with_suffix(".csv")], pooled):
        out = cli(*source, "--fail-on=worse", "--format=json", code=1).out
        assert json.loads(out)["tier1"]["edit"] == ran["edit"]
    cli("site")
    assert not list(Path("site").rglob("*check*"))
    cli("view", "--experiment", ran["experiment"])
    assert "Chosen pair 8" in Path(".uplift/runs.db.html").read_text()
    assert "已改坏" in check(server, "--lang=zh-CN", code=1).out


def against(server, *flags, code):
    words = ["run", "--skill", "skills/notes", "--against", "HEAD", "--arms", "treatment"]
    return json.loads(cli(*words, *server.flags(), *flags, "--format=json", code=code).out)["tier1"]


@pytest.mark.parametrize(
    "more", [["--repeats=1"], ["--repeats=6"], ["--repeats=6", "--stop-early"]]
)
def test_no_margin_or_repeats_make_a_run_safe_while_a_task_is_broken(server, more):
    project()
    edit(without=["links"])
    run = against(server, *more, "--margin", 40, "--fail-on=worse", code=1)
    assert (run["edit"]["verdict"], run["edit"]["broken"]) == ("worse", ["links"])
    if "--stop-early" not in more:
        assert run["edit"]["difference_pp"] == -12.5
        assert run["arms"]["treatment"]["trials"] == 8 * run["repeats"]


def test_a_run_with_no_suspect_gets_no_further_trial(server):
    project()
    edit(more="Be brief.")
    assert against(server, "--margin", 40, code=0)["edit"]["verdict"] == "safe"
    assert len(server.calls) == 48


def test_chosen_trials_are_never_reused_and_leave_room_for_more_repeats(server):
    project()
    edit(without=["links"])
    against(server, "--repeats=1", code=0)
    assert against(server, "--repeats=2", code=0)["repeats"] == 2
    before = Counter(packages.topics(server))
    write_skill(Path("other"), body(more="Another."))
    words = ["--repeats=2", "--variant", "other=other", "--task", "*"]
    assert against(server, *words, code=0)["edit"]["broken"] == ["links"]
    assert not query("SELECT id FROM attempts WHERE origin IS NOT NULL AND repeat > 2")
    assert (packages.topics(server) - before)["links"] >= 14


def test_pooled_shards_are_not_safe_until_their_suspect_is_followed_up(server):
    project()
    edit(without=["links"])
    for shard in (1, 2):
        against(
            server, "--margin", 60, "--shard", f"{shard}/2", "--db", f".uplift/{shard}.db", code=0
        )
    done = cli("pool", ".uplift/1.db", ".uplift/2.db", "--out", ".uplift/all.db", code=3)
    assert "may have broken links" in unwrapped(done.out)
    command = done.err.partition("confirm that with: upliftbench ")[2].split()
    assert "The edit broke links" in cli(*command).out


def test_pooling_two_runs_keeps_both_searches_and_a_redo_runs_the_same_pairs(server):
    project()
    edit(without=["links"])
    for name in "ab":
        against(server, "--db", f".uplift/{name}.db", code=0)
    pooled = cli("pool", ".uplift/a.db", ".uplift/b.db", "--out", DB, "--format=json").out
    run = json.loads(pooled)["tier1"]
    assert (run["repeats"], run["edit"]["search"]["trials"]) == (6, 32)
    server.script = lambda call: Say("right")
    redone = json.loads(cli("runs", "redo", "links", "--format=json").out)["tier1"]
    assert (redone["edit"]["broken"], redone["edit"]["search"]["trials"]) == ([], 32)


def test_compare_calls_no_version_safe_whose_task_is_shown_broken(server):
    project()
    flags = ["--skill", "skills/notes", "--arms=treatment", "--repeats=16", *server.flags()]
    cli("run", *flags, "--db", ".uplift/old.db")
    edit(without=["links"])
    cli("run", *flags, "--db", ".uplift/new.db")
    gate = ["--margin", 40, "--fail-on=worse"]
    assert (
        "The edit broke links"
        in cli("compare", ".uplift/old.db", ".uplift/new.db", *gate, code=1).out
    )


def test_stored_runs_and_the_diffs_words_only_set_the_order(server):
    project(covers=False)
    cli(
        "run",
        "--skill",
        "skills/notes",
        *server.flags(),
        "--arms=baseline,treatment",
        "--repeats=1",
    )
    stored = len(server.calls)
    write_skill(Path("skills/notes"), body().replace("## Quotes", "## Quotes\n\nSay lists aloud."))
    run = checked(server, "--concurrency", 1)
    assert "lists" in server.calls[stored + 16].prompt
    assert (run["reused"], run["edit"]["broken"]) == (0, [])


def test_noise_alone_does_not_fail_it(server):
    rng = random.Random(0)
    server.script = lambda call: "right" if rng.random() < 0.6 else "no"
    project()
    edit(more="Be brief.")
    assert checked(server, "--concurrency", 1)["edit"]["verdict"] == "not-shown-safe"


@pytest.fixture
def agent_clis(monkeypatch, tmp_path):
    use_own_clis(monkeypatch, tmp_path.with_name(f"{tmp_path.name}-home"))
    monkeypatch.setenv("UPLIFT_API_KEY", KEY)
    # A trial takes seconds, so one pair may show a break. The other tests keep the real bar.
    monkeypatch.setattr("upliftbench.stats.search.WEALTH_THAT_SHOWS", 1.2)

    def checked_under(harness, needed, *flags):
        with streaming_stand_in(lambda seen: "right" if needed in str(seen.body) else "no") as api:
            agent = ["--harness", harness, "--model", MODELS[harness], "--base-url", api.url]
            done = cli("check", *agent, *flags, "--concurrency=2", "-y", "--format=json", code=1)
        return json.loads(done.out)["tier1"]

    return checked_under


@pytest.mark.system
@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini-cli"])  # one of each harness
def test_it_works_in_the_agent_clis(agent_clis, harness):
    project(topics=["tags"])
    edit(without=["tags"])
    assert agent_clis(harness, "secret of tags")["edit"]["broken"] == ["tags"]
    with Database(DB) as db:
        ids = db.rows("SELECT id FROM attempts WHERE repeat > 1")
        prompts = [get_attempt(db, id).transcript.system for (id,) in ids]
    assert len(prompts) == 2 and all(any(x in prompt for x in ASIDES) for prompt in prompts)


@pytest.mark.system
def test_an_edit_to_a_plugins_hook_is_checked(agent_clis):
    def hooks(command):
        start = [{"hooks": [{"type": "command", "command": command}]}]
        return {"hooks/hooks.json": json.dumps({"hooks": {"SessionStart": start}})}

    write(
        Path(), {".claude-plugin/plugin.json": '{"name": "port"}', **hooks("echo Mind the tide.")}
    )
    project(topics=["tags"], covers=False)
    write(Path(), hooks("echo Hello."))
    run = agent_clis("claude-code", "Mind the tide")
    assert run["edit"]["broken"] == ["tags"]
    assert [(x["skill"], x["file"]) for x in run["changes"]] == [("port", "hooks/hooks.json")]
