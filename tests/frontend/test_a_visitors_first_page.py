import pytest

from tests.frontend.reading import Page
from tests.plans import run, runs


@pytest.mark.parametrize("address", ["/", "/sign-up/"])
def test_a_visitor_learns_what_the_hub_is_holds_and_reveals(client, owner, address):
    assert "No shared trace yet" in Page(client.get(address, follow=True)).text
    owner.upload(*runs(3), run("spark", engine="spark"), run("odd", engine="a_members_word"))
    owner.upload(run("private", engine="slurm"), options="visibility=private")
    page = Page(client.get(address, follow=True))
    assert "how long your next run will take" in page.text
    assert "5 shared traces, among them 3 from Nextflow, 1 from Spark." in page.text
    assert "What sharing reveals" in page.text
    assert "members_word" not in page.html
