"""Who may use each route. The owner's workspace holds every `{thing}`, and the teammate is in it too.

Each rule is a status for the anonymous, the outsider, the teammate, the owner and staff. `OUT` is a redirect to
a sign-in page. A row is a method, a path, a rule and, optionally, a body.
"""

from tests.people import PASSWORD
from tests.plans import run

ROLES = ("anonymous", "outsider", "teammate", "owner", "staff")
OUT = "sign in"


def anyone(status=200):
    return (status,) * 5


def members(status=200, refused=OUT):
    return (refused, *(status,) * 4)


def workspace(status=200, refused=OUT, others=404):
    return (refused, others, status, status, others)


def owner_only(status=200, teammate=404):
    return (OUT, 404, teammate, status, 404)


def staff_api(status=200):
    return (401, 403, 403, 403, status)


def staff_page(status=200):
    return (OUT, OUT, OUT, OUT, status)


REASON = {"reason": "A test"}

PUBLIC = [
    ("GET", "/api/schema/", anyone()),
    ("GET", "/api/docs/", anyone()),
    ("GET", "/api/v1/native-schema/", anyone()),
    ("GET", "/api/v1/no-such-route/", anyone(404)),
    ("GET", "/metrics", anyone(200)),
    ("GET", "/healthz", anyone(503)),  # no worker trains in this process
    ("GET", "/sign-in/", anyone()),
    ("GET", "/sign-up/", anyone()),
    ("POST", "/sign-out/", anyone(OUT)),
    ("GET", "/forgot-password/", anyone()),
    ("GET", "/reset/MQ/not-a-token/", anyone()),
]

API = [
    ("GET", "workspace/", members(200, 401)),
    ("PATCH", "workspace/", (401, 200, 403, 200, 200), {"share_names": True}),
    ("GET", "workspace/key/", members(200, 401)),
    ("POST", "uploads/", members(202, 401), run()),
    ("GET", "uploads/{upload}/", workspace(200, 401)),
    ("GET", "traces/", members(200, 401)),
    ("GET", "traces/{shared}/", members(200, 401)),
    ("GET", "traces/{private}/", workspace(200, 401)),
    ("GET", "traces/{quarantined}/", workspace(200, 401)),
    ("PATCH", "traces/{shared}/", workspace(200, 401, 403), {"visibility": "private"}),
    ("PATCH", "traces/{private}/", workspace(200, 401), {"visibility": "shared"}),
    ("DELETE", "traces/{shared}/", workspace(204, 401, 403)),
    ("DELETE", "traces/{private}/", workspace(204, 401)),
    ("POST", "traces/{shared}/report/", members(204, 401), REASON),
    ("POST", "traces/{private}/report/", workspace(409, 401), REASON),
    ("POST", "estimates/", members(200, 401), run()),
    ("GET", "workflows/", members(200, 401)),
    ("GET", "workflow-histories/", members(200, 401)),
    ("GET", "workflow-histories/{history}/", workspace(200, 401)),
    ("GET", "workflow-histories/{history}/config/", workspace(200, 401)),
    ("POST", "workflow-estimates/", members(400, 401), {"metadata": {"workflow": "never run"}}),
    (
        "POST",
        "costs/",
        members(200, 401),
        {"plan": run(), "machines": [{"machine_type": "m", "price_per_hour": 1}]},
    ),
    ("POST", "estimate-batches/", members(202, 401), {"plans": [run()]}),
    ("GET", "estimate-batches/{batch}/", workspace(200, 401)),
    ("DELETE", "estimate-batches/{batch}/", workspace(204, 401)),
    ("GET", "clusters/", members(200, 401)),
    ("GET", "clusters/{cluster}/", members(200, 401)),
    ("GET", "clusters/{cluster}/traces/", members(200, 401)),
    ("GET", "models/", members(200, 401)),
    ("GET", "models/{snapshot}/", members(200, 401)),
    ("GET", "notices/", members(200, 401)),
    ("GET", "metadata-keys/", members(200, 401)),
    ("GET", "refreshes/", staff_api()),
    ("POST", "refreshes/", staff_api(202)),
    ("GET", "refreshes/{refresh}/", staff_api()),
    ("GET", "admin/flags/", staff_api()),
    ("GET", "admin/flags/{flag}/", staff_api()),
    ("GET", "admin/flags/{flag}/findings/", staff_api()),
    ("POST", "admin/flags/{flag}/dismiss/", staff_api()),
    ("GET", "admin/traces/", staff_api()),
    ("POST", "admin/traces/quarantine/", staff_api(), REASON | {"contributor": "olive"}),
    ("POST", "admin/traces/restore/", staff_api(), REASON | {"contributor": "olive"}),
    ("POST", "admin/traces/delete/", staff_api(), REASON | {"contributor": "olive"}),
    ("GET", "admin/contributors/", staff_api()),
    ("GET", "admin/contributors/{user}/", staff_api()),
    ("POST", "admin/contributors/{user}/approve/", staff_api()),
    ("POST", "admin/contributors/{user}/suspend/", staff_api(), REASON),
    ("POST", "admin/contributors/{user}/vouch/", staff_api()),
    ("POST", "admin/contributors/{user}/unvouch/", staff_api()),
    ("POST", "admin/models/{snapshot}/publish/", staff_api()),
    ("POST", "admin/clusters/{cluster}/label/", staff_api(), {"text": "RNA"}),
    ("GET", "admin/metadata-keys/", staff_api()),
    ("POST", "admin/metadata-keys/", staff_api(), {"name": "spot", "kind": "boolean"}),
    ("POST", "admin/metadata-keys/merge/", staff_api(), {"name": "nodes", "into": "machine_count"}),
    ("GET", "admin/metadata-keys/undescribed/", staff_api()),
    ("DELETE", "admin/metadata-keys/{key}/", staff_api(204)),
    ("GET", "admin/failures/", staff_api()),
    ("POST", "admin/failures/{upload}/retry/", staff_api(409)),
    ("GET", "admin/audit-log/", staff_api()),
]

PAGES = [
    ("GET", "/", members()),
    ("POST", "/workspace/switch/", workspace(302), {"workspace": "{workspace}"}),
    ("GET", "/upload/", members()),
    ("GET", "/upload/{preview}/", owner_only()),
    ("POST", "/upload/{preview}/", owner_only(302), {"visibility": "shared"}),
    ("GET", "/upload/{preview}/progress/", owner_only()),
    ("POST", "/upload/{preview}/discard/", owner_only(302)),
    ("GET", "/traces/", members()),
    ("GET", "/traces/traces.jsonl", members()),
    ("GET", "/traces/traces.csv", members()),
    ("POST", "/traces/change/", workspace(others=302), {"action": "withdraw", "trace": "{shared}"}),
    *(
        ("GET", page.replace("ID", trace), rule)
        for page in (
            "/traces/ID/",
            "/traces/ID/trace.json",
            "/traces/ID/tasks.csv",
            "/estimate/ID/",
            "/cost/ID/",
        )
        for trace, rule in (
            ("{shared}", members()),
            ("{private}", workspace()),
            ("{quarantined}", workspace()),
        )
    ),
    ("GET", "/traces/{shared}/enrich/", workspace()),
    ("POST", "/traces/{shared}/report/", members(302), REASON),
    ("POST", "/traces/{private}/report/", workspace(302), REASON),
    ("GET", "/traces/{shared}/workflow/", workspace(302)),
    ("GET", "/workflows/", members()),
    ("GET", "/workflows/{history}/", workspace()),
    ("GET", "/workflows/{history}/config/", workspace()),
    ("GET", "/estimate/", members()),
    ("GET", "/estimate/workflow/", members()),
    ("GET", "/cost/", members()),
    ("GET", "/cost/workflow/", members()),
    ("POST", "/cost/{private}/", workspace(), {"machines": "machine_type,price_per_hour\nm,1"}),
    ("GET", "/clusters/", members()),
    ("GET", "/clusters/{cluster}/", members()),
    ("GET", "/account/", members()),
    ("GET", "/account/email/", members()),
    ("GET", "/account/password/", members()),
    ("GET", "/account/delete/", members()),
    ("GET", "/account/notices/", members()),
    ("GET", "/account/tokens/", members()),
    ("POST", "/account/tokens/{token}/revoke/", owner_only(302)),
    ("GET", "/account/workspaces/", members()),
    ("GET", "/account/workspaces/{workspace}/", workspace()),
    ("POST", "/account/workspaces/{workspace}/", owner_only(200, 403)),
    ("GET", "/account/workspaces/{workspace}/export/", workspace()),
    ("POST", "/account/workspaces/{workspace}/names/", owner_only(302, 403), {"share": "true"}),
    ("POST", "/account/workspaces/{workspace}/leave/", workspace(302)),
    ("POST", "/account/workspaces/{workspace}/delete/", owner_only(302, 403), {"password": PASSWORD}),
    ("POST", "/account/workspaces/{workspace}/members/{teammate}/remove/", owner_only(302)),
    ("POST", "/account/workspaces/{workspace}/members/{owner}/remove/", (OUT, 404, 403, 404, 404)),
    ("POST", "/account/workspaces/{workspace}/invitations/{invitation}/revoke/", owner_only(302, 403)),
    ("GET", "/join/not-a-secret/", members(404)),
]

ADMIN_MODELS = [
    *(f"accounts/{name}" for name in ("auditentry", "invitation", "member", "token", "user", "workspace")),
    *(f"core/{name}" for name in ("filechunk", "heartbeat", "ratewindow", "revisiontoken")),
    *(f"curation/{name}" for name in ("finding", "flag", "inspection", "notice", "noticereading")),
    *(f"estimates/{name}" for name in ("cluster", "clusterlabel", "clusterplan", "estimatebatch")),
    *(f"estimates/{name}" for name in ("refresh", "snapshot")),
    *(f"traces/{name}" for name in ("metadatakey", "poolchange", "taskname", "tooluse", "trace")),
    *(f"traces/{name}" for name in ("publishedrun", "upload", "withdrawal")),
]

ADMIN = [
    ("GET", "", staff_page()),
    ("GET", "login/", (200, 200, 200, 200, 302)),
    ("POST", "logout/", (302, 302, 302, 302, 200)),
    ("GET", "password_change/", staff_page(302)),
    ("GET", "password_change/done/", staff_page()),
    ("GET", "autocomplete/", staff_page(403)),
    ("GET", "jsi18n/", staff_page()),
    ("GET", "r/1/1/", staff_page(404)),
    ("GET", "traces/", staff_page()),
    ("GET", "no-such-page/", staff_page(404)),
    ("POST", "estimates/refresh/start/", staff_page(302)),
    ("GET", "traces/metadatakey/describe/", staff_page()),
    ("GET", "traces/metadatakey/merge/", staff_page()),
    ("POST", "traces/trace/", staff_page(), {"action": "delete", "_selected_action": "{shared}"}),
    ("GET", "traces/trace/{private}/change/", staff_page(302)),
    *(
        row
        for model in ADMIN_MODELS
        for row in (
            ("GET", f"{model}/", staff_page()),
            ("GET", f"{model}/add/", staff_page(200 if model == "accounts/user" else 403)),
            ("GET", f"{model}/{{{model}}}/", staff_page(302)),
            ("GET", f"{model}/{{{model}}}/change/", staff_page()),
            ("GET", f"{model}/{{{model}}}/history/", staff_page()),
            ("POST", f"{model}/{{{model}}}/delete/", staff_page(403), {"post": "yes"}),
        )
    ),
]

TABLE = [
    *PUBLIC,
    *((method, f"/api/v1/{path}", *rest) for method, path, *rest in API),
    *PAGES,
    *((method, f"/admin/{path}", *rest) for method, path, *rest in ADMIN),
]
