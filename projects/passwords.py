"""Signing in with a password, changing it and resetting it, on Django's own views."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash, views
from django.contrib.auth.forms import PasswordChangeForm, PasswordResetForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy

from projects.accounts import PASSWORD_BACKEND
from projects.links import site_url
from projects.models import Milestone, User
from projects.sso import link_proof

RESET_MAIL_EVERY = timedelta(minutes=5)


class EmailForm(forms.ModelForm):  # type: ignore[type-arg]
    password = forms.CharField(label="Your password", strip=False, widget=forms.PasswordInput)

    class Meta:
        model = User
        fields = ["email"]

    def clean_password(self) -> None:
        """Whoever controls the address can reset the password."""
        if not self.instance.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your password.")


class ResetForm(PasswordResetForm):
    def get_users(self, email: str) -> Iterator[Any]:
        for user in super().get_users(email):
            if Milestone.renew(f"reset mail {user.pk}", after=RESET_MAIL_EVERY):
                yield user


def account(request: HttpRequest) -> HttpResponse:
    user = User.objects.get(pk=request.user.pk or 0)
    password = PasswordChangeForm(user, request.POST if "old_password" in request.POST else None)
    password.fields["old_password"].widget.attrs.pop("autofocus")
    email = EmailForm(request.POST if "email" in request.POST else None, instance=user)
    for form, done in ((password, "Your password is changed."), (email, "Saved.")):
        if form.is_valid():
            update_session_auth_hash(request, form.save())
            messages.success(request, done)
            return redirect("account")
    context = {"password_form": password, "email_form": email, "link_proof": link_proof(request)}
    return render(request, "accounts/account.html", context)


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    return render(request, "accounts/locked.html", {"minutes": minutes}, status=429)


class ResetView(views.PasswordResetView):
    form_class = ResetForm
    template_name = "accounts/reset.html"
    email_template_name = "accounts/reset_email.txt"
    subject_template_name = "accounts/reset_subject.txt"

    @staticmethod
    def is_on() -> bool:
        # Where any Host header is accepted, only the public URL can be trusted in a link.
        return bool(settings.EMAIL_URL and (settings.PUBLIC_URL or "*" not in settings.ALLOWED_HOSTS))

    def form_valid(self, form: PasswordResetForm) -> HttpResponse:
        if not self.is_on():
            return redirect("reset")
        self.extra_email_context = {"site": site_url(self.request)}
        self.success_url = reverse_lazy("sign-in")
        messages.success(self.request, "If an account with a password has that address, a link is on its way to it.")
        return super().form_valid(form)


class NewPasswordView(views.PasswordResetConfirmView):
    template_name = "accounts/new_password.html"
    success_url = reverse_lazy("home")
    post_reset_login = True
    post_reset_login_backend = PASSWORD_BACKEND
