import pytest

from tests.support.judges import answer_in, judge, questions, submission, verdicts
from tests.support.stand_in import StandIn
from upliftbench.spec.errors import InputError

FACTS = ["budget of 900", "no lift", "a piano"]


@verdicts
def careful(question, call):
    answer = answer_in(call)
    if question.startswith("How many"):
        return answer.count("!")
    return "yes" if question.rpartition(": ")[2] in answer else "no"


def graded(check, answer, script=careful, **task):
    with StandIn(script) as server:
        return judge(server, submission({"kind": "recall", **check}, answer, **task)), server.calls


def test_invented_facts_lower_the_share_surfaced():
    result, _ = graded({"facts": FACTS}, "There is no lift, and a piano. A horse!")
    assert result.outcomes == {"facts_surfaced": 2, "facts_invented": 1, "judge_score": 2 / 4}
    assert result.score == 2 / 4


def test_the_facts_default_to_the_counterparts():
    result, _ = graded({}, "a piano", counterpart={"facts": FACTS})
    assert result.score == pytest.approx(1 / 3)


def test_a_counterparts_other_facts_are_known_but_not_asked_for():
    result, (call, _) = graded({"facts": "no lift"}, "no lift", counterpart={"facts": FACTS})
    assert result.score == 1
    assert "- a piano" in call.prompt and "piano" not in str(questions(call))


def test_an_empty_answer_surfaces_nothing():
    result, calls = graded({"facts": FACTS}, "")
    assert (result.score, result.outcomes["facts_surfaced"], calls) == (0, 0, [])


def test_a_negative_count_is_a_fault():
    script = verdicts(lambda question, _: -1 if question.startswith("How many") else "yes")
    assert graded({"facts": FACTS}, "a piano", script)[0].score is None


def test_recall_without_facts_is_refused():
    with pytest.raises(InputError, match="recall has no facts"):
        graded({}, "a piano")
