"""The whole job, through a real web process, broker and workers."""

import httpx

from tests.plans import run, runs


def test_uploads_refreshes_and_batches_pass_through_real_workers(hub):
    user = hub.create_user(staff=True)
    fields = {"engine": "served", "metadata": {"workflow": "served"}}
    for each in runs(3, **fields):
        upload = user.api.post("uploads/", json=each)
    assert user.finished(f"uploads/{upload.json()['id']}/")["accepted"] == 1
    refresh = user.finished(f"refreshes/{user.api.post('refreshes/').json()['id']}/")
    assert refresh["published"], refresh

    single = user.api.post("estimates/", json=run(**fields)).json()
    batch = user.api.post("estimate-batches/", json={"plans": [run(**fields)]})
    assert single["model_version"] >= refresh["model_version"]
    assert single["cluster"]["median_runtime_s"] == 600
    [batched] = user.finished(f"estimate-batches/{batch.json()['id']}/")["results"]
    assert batched["cluster"]["median_runtime_s"] == 600


def test_the_api_describes_itself_without_the_internet(hub):
    schema = httpx.get(f"{hub.url}/api/schema/", headers={"Accept": "application/json"}).json()
    assert {"/api/v1/uploads/", "/api/v1/estimates/", "/api/v1/traces/{id}/"} <= set(schema["paths"])
    assert "tasks" in schema["components"]["schemas"]["Workflow"]["required"]
    viewer = httpx.get(f"{hub.url}/api/docs/").text
    assert "swagger-ui" in viewer
    assert "https://" not in viewer


def test_errors_are_json(hub):
    for route, status in [("traces/", 401), ("nothing/", 404)]:
        response = httpx.get(f"{hub.url}/api/v1/{route}")
        assert response.status_code == status
        assert response.json()["error"]
