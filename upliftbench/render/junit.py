"""A check as JUnit XML, with a suite for each skill and a case for each task."""

from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from upliftbench.render.labels import Labels, labels
from upliftbench.render.plain import one_line, printable
from upliftbench.render.sections.checking import followed_sentence, headline_of_check
from upliftbench.spec.card import Card
from upliftbench.spec.tier1 import Tier1

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", name=one_line(name), classname=suite.attrib["name"])


def _mark(case: Element, kind: str, message: str, details: str = "") -> None:
    SubElement(case, kind, message=one_line(message)).text = printable(details) or None


def _suite(root: Element, name: str) -> Element:
    return SubElement(root, "testsuite", name=one_line(name))


def _text(root: Element) -> str:
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, kind in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{kind}"))))
    indent(root)
    # A character reference keeps a CI runner from reading an answer's text as its own command.
    text = tostring(root, encoding="unicode").replace("::", ":&#58;").replace("##[", "#&#35;[")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}'


def _add_tasks(root: Element, run: Tier1, t: Labels) -> None:
    search = run.edit.search if run.edit else None
    broken = {task.id: task for task in search.broken} if search else {}
    suspects = {task.id: task for task in search.suspects} if search else {}
    answers = {pair.task: pair for pair in run.answers}
    compared = {task.id for task in run.tasks}
    for row in run.skills:
        suite = _suite(root, row.name)
        for task in row.tasks:
            case = _case(suite, task)
            if task in broken:
                details = ""
                if pair := answers.get(task):
                    parts = {"old": pair.old, "new": pair.new, "reason": pair.reason}
                    details = "\n\n".join(f"{t(f'check.{x}')}\n{parts[x]}" for x in parts)
                _mark(case, "failure", followed_sentence(broken[task], run, t), details)
            elif task in suspects:
                said = followed_sentence(suspects[task], run, t)
                _mark(case, "skipped", f"{t('check.doubt')}: {said}")
            elif task not in compared:
                _mark(case, "skipped", t("check.not_compared"))


def draw_junit(card: Card, lang: str, why_no_answer: str | None) -> str:
    """One more case stands for the whole check, so the file passes only if the gate did."""
    run = card.tier1
    assert run
    t = labels(lang)
    root = Element("testsuites", name="upliftbench check")
    _add_tasks(root, run, t)
    whole = _suite(root, card.package.name)
    case = _case(whole, t("check.whole"))
    if why_no_answer:
        _mark(case, "error", why_no_answer)
    elif run.edit and run.edit.verdict == "worse":
        _mark(case, "failure", headline_of_check(run, t).sentence)
    for name in run.new_skills:
        _mark(_case(whole, name), "skipped", t("check.new_skills", n=1, names=name))
    return _text(root)


def junit_without_trials(kind: Literal["skipped", "error"], why: str) -> str:
    root = Element("testsuites", name="upliftbench check")
    _mark(_case(_suite(root, "upliftbench check"), labels("en")("check.whole")), kind, why)
    return _text(root)
