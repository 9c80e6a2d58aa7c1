from tracehub.curation.inspection import inspect_portion


def post(staff, route, body=None, status=200):
    response = staff.send("POST", f"admin/{route}", body or {})
    assert response.status_code == status, response.content
    return response.json() if response.content else None


def open_flags(staff):
    """Lets the worker inspect what is owed first."""
    inspect_portion()
    return staff.get("admin/flags/?status=open")["results"]


def audit_log(staff):
    """Oldest first."""
    return [
        (entry["actor"], entry["action"], entry["reason"])
        for entry in staff.get("admin/audit-log/")["results"]
    ][::-1]


def unmeasured(*workflows):
    """With no usage to learn, a refresh is quick."""
    return [each | {"tasks": [task | {"measured": None} for task in each["tasks"]]} for each in workflows]
