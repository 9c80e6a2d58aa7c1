from django.contrib.auth.views import LogoutView
from django.urls import include, path

from frontend.accounts import account, joining, sign_in_views, tokens, workspaces
from tracehub.accounts.throttling import throttled

_one_workspace = [
    path("", workspaces.workspace, name="workspace"),
    path("export/", account.export, name="workspace-export"),
    path("names/", workspaces.choose_names, name="workspace-names"),
    path("leave/", workspaces.leave, name="workspace-leave"),
    path("delete/", throttled(workspaces.delete, account_field=None), name="workspace-delete"),
    path("members/<int:teammate>/remove/", workspaces.remove_teammate, name="teammate-remove"),
    path("invitations/<int:invitation>/revoke/", workspaces.revoke_invitation, name="invitation-revoke"),
]

urlpatterns = [
    path("sign-in/", throttled(sign_in_views.SignIn.as_view()), name="sign-in"),
    path("sign-up/", throttled(sign_in_views.SignUp.as_view()), name="sign-up"),
    path("sign-out/", LogoutView.as_view(next_page="sign-in"), name="sign-out"),
    path(
        "forgot-password/",
        throttled(sign_in_views.AskForReset.as_view(), rate="reset", account_field="email"),
        name="password_reset",
    ),
    # The log's formatter knows these two paths, and hides their secrets.
    path("reset/<uidb64>/<token>/", sign_in_views.Reset.as_view(), name="password_reset_confirm"),
    path("join/<slug:secret>/", joining.join, name="join"),
    path("account/", account.account, name="account"),
    path("account/email/", throttled(account.change_email, account_field=None), name="email-change"),
    path(
        "account/password/",
        throttled(sign_in_views.ChangePassword.as_view(), account_field=None),
        name="password_change",
    ),
    path("account/delete/", throttled(account.delete, account_field=None), name="account-delete"),
    path("account/notices/", account.notices, name="notices"),
    path("account/tokens/", tokens.tokens, name="tokens"),
    path("account/tokens/<int:token>/revoke/", tokens.revoke, name="token-revoke"),
    path("account/workspaces/", workspaces.workspaces, name="workspaces"),
    path("account/workspaces/<int:workspace>/", include(_one_workspace)),
]
