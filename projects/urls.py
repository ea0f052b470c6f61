from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from projects import account_page, accounts, resets
from projects.sso import views as sso

urlpatterns = [
    path("welcome/<token>/", accounts.first_account, name="first-account"),
    path("join/<token>/", accounts.join, name="join"),
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("sso/", sso.start, name="sso"),
    path("sso/return/", sso.finish, name="sso-return"),
    path("sso/choose/", sso.choose, name="sso-choose"),
    path("account/", account_page.account, name="account"),
    path("reset/", resets.ask, name="reset"),
    path("reset/<uidb64>/<token>/", resets.new_password, name="new-password"),
]
