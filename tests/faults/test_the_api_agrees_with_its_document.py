from tests.faults.generated_requests import try_the_api
from tests.plans import run


def test_generated_requests_meet_no_500_and_no_mismatch(spare_hub, tmp_path):
    user = spare_hub.create_user()
    user.finished(f"uploads/{user.api.post('uploads/', json=run()).json()['id']}/")
    done = try_the_api(spare_hub.url, user.token, tmp_path, examples=2, phases="fuzzing")
    assert done.returncode == 0, done.stdout + done.stderr


def test_options_is_refused_clearly(admin_user):
    for route in ("uploads/", "estimate-batches/"):
        assert admin_user.api.options(route).status_code == 405
