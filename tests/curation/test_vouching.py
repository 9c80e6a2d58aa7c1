from tests.curation.curating import audit_log, post
from tests.laws.checks import ask, share_with_tool_names
from tests.laws.pipelines import Pipeline
from tests.visiting import act


def lowered(person, plan):
    answers = ask(person, plan).tasks
    return sum(
        answer.memory.recommended < task.requested.memory
        for task, answer in zip(plan.tasks, answers, strict=True)
    )


def test_one_accounts_runs_lower_a_request_only_while_staff_vouch_for_it(owner, outsider, staff):
    pipeline = Pipeline(1)
    share_with_tool_names(outsider, *map(pipeline.run, range(3)))
    plan, route = pipeline.plan(), f"contributors/{outsider.user.pk}"
    assert lowered(owner, plan) == 0
    assert post(staff, f"{route}/vouch/")["vouched"]
    assert lowered(owner, plan) > 0
    assert not post(staff, f"{route}/unvouch/")["vouched"]
    assert lowered(owner, plan) == 0


def test_the_admin_records_each_change_of_vouching_once(owner, staff, admin_site):
    assert "1 account was vouched for" in act(admin_site, "accounts/user", "vouch", owner.user.pk)
    assert "0 accounts were" in act(admin_site, "accounts/user", "vouch", owner.user.pk)
    assert [each["username"] for each in staff.get("admin/contributors/?vouched=true")["results"]] == [
        "owner"
    ]
    act(admin_site, "accounts/user", "stop_vouching", owner.user.pk)
    assert audit_log(staff) == [("staff", "vouch", ""), ("staff", "stop vouching", "")]
