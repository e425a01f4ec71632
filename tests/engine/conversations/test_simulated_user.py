import pytest

from tests.helpers.fake_model import Reply

AGENT = "def run(request): return 'heard ' + request['messages'][-1]['content']"
PRICED = {"model": "gpt-4o-mini", "price": {"input": 1000, "output": 0}}


def scenario(**user):
    return {
        "simulated_user": {"goal": "Cancel order 7", "persona": "Curt"} | user,
        "conversation": [{"role": "system", "content": "HIDDEN system"}],
        "context": {"note": "HIDDEN context"},
        "description": "HIDDEN description",
        "expected": "HIDDEN reference",
        "checks": [{"type": "contains", "any": ["heard", "HIDDEN check"]}],
    }


def inputs(run):
    return [[each.input for each in trial.transcript] for trial in run.scenarios[0].trials]


async def test_it_pursues_its_goal_until_done_and_is_neither_cached_nor_a_judge(play, fake_model):
    def user(request):
        message = "" if "heard yes" in request.text else "yes" if "heard cancel" in request.text else "cancel"
        return Reply(json={"message": message, "done": not message}, tokens=(100, 1))

    fake_model.script = user

    for _ in range(2):
        run = await play(AGENT, [scenario(model=PRICED, temperature=0.3)], num_runs=2)

    assert inputs(run) == [["cancel", "yes"]] * 2
    assert (len(fake_model.requests), run.usage.judge_calls, run.usage.cost_usd) == (12, 0, pytest.approx(0.6))
    for request in fake_model.requests:
        assert ("Cancel order 7" in request.text, "Curt" in request.text, request.temperature) == (True, True, 0.3)
        assert "HIDDEN" not in request.text


@pytest.mark.parametrize(
    ("done", "opening", "said"),
    [
        (False, {"turns": ["scripted"]}, ["scripted", "more", "more"]),
        (True, {"conversation": None, "input": "scripted"}, ["scripted", "more"]),
    ],
)
async def test_it_follows_the_script_and_stops_at_max_turns_or_after_its_last_words(
    play, fake_model, done, opening, said
):
    fake_model.replies({"message": "more", "done": done})

    run = await play(AGENT, [scenario(max_turns=3) | opening])

    assert (run.verdict, inputs(run)) == ("pass", [said])


@pytest.mark.parametrize(
    "replies",
    [
        [{"message": "hello", "done": False}, Reply(status=401, text="bad key")],
        [{"message": "", "done": True}],
        ["I would rather not."],
    ],
)
async def test_its_failure_is_unscored(play, fake_model, replies):
    fake_model.replies(*replies)

    run = await play(AGENT, [scenario()])

    assert (run.verdict, run.scenarios[0].status) == ("error", "unscored")
    assert "The simulated user failed" in run.scenarios[0].reason


async def test_without_a_model_it_says_what_to_set(play):
    assert "simulated_user.model" in (await play(AGENT, [scenario()])).scenarios[0].reason


async def test_it_is_held_to_the_budget(play, fake_model):
    fake_model.replies(Reply(json={"message": "more", "done": False}, tokens=(1000, 1)))

    run = await play(AGENT, [scenario(model=PRICED, max_turns=20)], budget_usd=5)

    assert 1 <= run.usage.cost_usd <= 5
    assert "budget" in run.scenarios[0].reason


@pytest.mark.heavy
def test_a_baseline_is_comparable_only_under_the_same_user_model(project, fake_model):
    fake_model.replies({"message": "bye", "done": True})
    project.suite(AGENT, [scenario()], judges={"models": ["gpt-4o-mini"]})
    assert project.run("baseline", "record").returncode == 0

    (_, same), (_, other) = project.eval(), project.eval("--judge", "gpt-4o")

    assert (same["scenarios"][0]["baseline"], other["scenarios"][0]["baseline"]) == (1, None)
    assert "another model plays the user" in " ".join(other["notes"])
