"""Pages and the admin through Django's HTTP client."""

import html

from django.test import Client

from tests.people import PASSWORD


def signed_in(person):
    client = Client()
    client.force_login(person.user)
    return client


def sign_in(name, password=PASSWORD, route="/sign-in/", **options):
    return Client().post(route, {"username": name, "password": password}, **options)


def text(response):
    return html.unescape(response.getvalue().decode())


def act(client, model, action, *ids, query="", **answers):
    """Runs an admin action to its end, and returns the page that follows."""
    form = {"action": action, "_selected_action": list(map(str, ids)), "confirmed": ""} | answers
    response = client.post(f"/admin/{model}/?{query}", form, follow=True)
    assert response.status_code == 200
    return text(response)
