import pytest

from tests.plans import per_sample_run
from tracehub.client import Client, ClientError

TABLE = "Prices;;;\nmachine_type;price_per_hour;cores;memory\nsmall;0,10 €;4;8 GB\nlarge;1,50 €;16;64 GB\n"


@pytest.fixture
def files(proxy, write, tmp_path):
    (tmp_path / "machines.csv").write_text(TABLE)
    return write([per_sample_run()]), tmp_path / "machines.csv"


def test_the_command_and_python_give_a_row_for_each_choice_from_one_request(tracehub, proxy, files):
    plan, table = files

    rows = tracehub("cost", plan, "--machines", table, "--samples", 64, "--deadline", "8h", "--json").records

    (sent,) = proxy.posts("costs")
    assert b"align" not in sent.body
    assert all(
        row.keys() >= {"machine_type", "machine_count", "runtime_s", "cost", "meets_deadline"} for row in rows
    )
    (best,) = [row for row in rows if row["recommended"]]
    assert best["machine_type"] == "large"
    assert best["meets_deadline"] >= 0.9
    with Client() as client:
        comparison = client.cost(plan, table, samples=64, deadline="8h", use_outcomes=True)
        listed = client.cost(
            plan, [{"machine_type": "large", "price_per_hour": 1.5, "cores": 16}], use_outcomes=True
        )
        with pytest.raises(ClientError, match="price_per_hour"):
            client.cost(plan, [{"machine_type": "large"}])
    assert [choice.cost for choice in comparison.choices] == [row["cost"] for row in rows]
    assert listed.recommended.machine_count == 1


def test_the_table_names_the_task_that_does_not_fit_and_says_what_to_take(tracehub, files):
    printed = tracehub("cost", files[0], "--machines", files[1], "--deadline", "8h").stdout

    assert "[1] align cannot fit" in printed
    assert "* Take 1 x large, the cheapest that is 90% sure to finish within 8h" in printed
    assert (
        "No choice is 90% sure" in tracehub("cost", files[0], "--machines", files[1], "--deadline=9m").stdout
    )


def test_an_unreadable_table_or_deadline_is_named(tracehub, files, tmp_path):
    plan, table = files

    def refusal(*options):
        return tracehub("cost", plan, "--machines", *options, exit_code=1).stderr

    assert "is not a duration" in refusal(table, "--deadline", "Friday")
    assert "No such file" in refusal(tmp_path / "gone.csv")
    table.write_text(TABLE + "huge;ask us;64;1 TB\n")
    assert "machines.csv, line 5: price_per_hour must be" in refusal(table)


def test_a_workflows_name_does_in_place_of_its_files(tracehub, files, write):
    path = write([per_sample_run("priced", metadata={"workflow": "priced"})], "named.json")
    tracehub("upload", path, "--wait", "--private")
    options = "--machines", files[1], "--samples", 16, "--json"

    by_name = tracehub("cost", "--workflow", "priced", *options).records

    assert [row["cost"] for row in by_name] == [
        row["cost"] for row in tracehub("cost", path, *options).records
    ]
    with Client() as client:
        assert client.cost(None, files[1], name="priced", samples=16).choices[-1].cost == by_name[-1]["cost"]
    assert "priced" in tracehub("cost", "--workflow", "unheard of", *options, exit_code=1).stderr
