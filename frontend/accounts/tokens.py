from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from frontend.accounts.forms import NewTokenForm
from frontend.members import member_page, user_page
from tracehub.accounts.models import Member, User
from tracehub.accounts.services import issue_token, tokens_of


@never_cache
@member_page
def tokens(request: HttpRequest, member: Member) -> HttpResponse:
    form, secret = NewTokenForm(request.POST or None, user=member.user), None
    if form.is_valid():
        if (answers := form.first_answers(request)) is None:
            messages.info(
                request, "That token was made already. If you did not copy it, revoke it and make another."
            )
            return redirect("tokens")
        # Shown in this response alone: a redirect would have to store the secret somewhere.
        secret = issue_token(member=member, **answers)
        form = NewTokenForm(user=member.user)
    own = tokens_of(member.user).select_related("member__workspace").order_by("-pk")
    context = {"form": form, "secret": secret, "tokens": own, "public_url": settings.PUBLIC_URL}
    return render(request, "accounts/tokens.html", context)


@user_page
@require_POST
def revoke(request: HttpRequest, user: User, token: int) -> HttpResponse:
    get_object_or_404(tokens_of(user), pk=token).delete()
    messages.success(request, "The token is revoked.")
    return redirect("tokens")
