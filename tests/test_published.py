"""What this repository publishes: the schemas, the cards in results/, and site/."""

import json
import runpy

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from tests.render.cards import hostile
from tests.support.needs import ROOT
from upliftbench.analysis.audit import audit_file
from upliftbench.render.site.entries import read_entries
from upliftbench.render.site.folder import stale_files
from upliftbench.render.site.pages import site_files

SCHEMAS = ROOT / "protocol" / "schemas"


def faults(schema, value):
    validator = Draft202012Validator(json.loads((SCHEMAS / f"{schema}.schema.json").read_bytes()))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(value)]


@pytest.fixture(scope="module")
def entries():
    found = read_entries(ROOT / "results")
    assert found
    return found


def test_the_schemas_are_current():
    for name, text in runpy.run_path(str(SCHEMAS / "generate.py"))["schemas"]().items():
        Draft202012Validator.check_schema(json.loads(text))
        current = (SCHEMAS / name).read_text("utf-8") == text
        assert current, f"{name} is stale; run: python protocol/schemas/generate.py"


def test_the_card_schema_tells_good_from_bad():
    card = hostile().model_dump(mode="json")
    assert faults("card", card) == []
    card["tier1"]["verdict"] = "great"
    assert "tier1" in faults("card", card)[0]


def test_the_task_set_schema_takes_shorthands_and_refuses_typos():
    grader = {"kind": "exact", "contains": 42}
    task = {"id": 1, "prompt": "Six sevens?", "grader": grader, "examples": {"solution": "42"}}
    assert faults("taskset", {"name": "sums", "tasks": [task]}) == []
    assert faults("taskset", {"name": "sums", "tasks": [task | {"grader": grader | {"has": 1}}]})


def test_a_shipped_task_set_meets_the_schema():
    taskset = YAML(typ="safe").load(ROOT / "tasksets" / "house-rules" / "taskset.yaml")
    assert faults("taskset", taskset) == []


def test_every_card_meets_the_schema_and_holds_no_description(entries):
    for entry in entries:
        saved = json.loads(entry.path.read_bytes())
        assert faults("card", saved) == [], entry.path
        skills = (saved.get("tier0") or {}).get("skills", ())
        assert not any(skill.get("description") for skill in skills), entry.path


def test_every_measured_card_follows_from_its_trials(entries):
    audits = {entry.path.name: audit_file(entry.card, entry.trials_path) for entry in entries}
    assert {name: fault for name, fault in audits.items() if fault} == {}


def test_the_site_is_current(entries):
    assert stale_files(site_files(entries), ROOT / "site") == [], "run: upliftbench site"
