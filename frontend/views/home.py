from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from frontend.members import enter_workspace, member_page, memberships
from tracehub.accounts.models import Member


@require_safe
@member_page
def home(request: HttpRequest, member: Member) -> HttpResponse:
    return render(request, "frontend/base.html")


@require_POST
@member_page
def switch_workspace(request: HttpRequest, _member: Member) -> HttpResponse:
    for member in memberships(request):
        if str(member.workspace_id) == request.POST.get("workspace"):
            enter_workspace(request, member)
            return redirect("home")
    raise Http404
