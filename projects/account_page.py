"""The Account page: the password, the address for resetting it, and the link to single sign-on."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from projects.models import User
from projects.sso import purposes


class WithPassword(forms.ModelForm):  # type: ignore[type-arg]
    password = forms.CharField(label="Your password", strip=False, widget=forms.PasswordInput)

    def clean_password(self) -> None:
        if not self.instance.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your password.")


class EmailForm(WithPassword):
    """Whoever controls the address can reset the password."""

    class Meta:
        model = User
        fields = ["email"]


class UnlinkForm(WithPassword):
    class Meta:
        model = User
        fields: list[str] = []


def unlink_form(request: HttpRequest, user: User) -> UnlinkForm | SetPasswordForm:  # type: ignore[type-arg]
    """Either form shows that the person knows a password, which will be their only way in."""
    data = request.POST if "unlink" in request.POST else None
    if user.has_usable_password():
        return UnlinkForm(data, instance=user, auto_id="unlink_%s")
    return SetPasswordForm(user, data, auto_id="unlink_%s")


@transaction.atomic
def account(request: HttpRequest) -> HttpResponse:
    # The forms save the whole row, which must not undo a change that is made meanwhile.
    user = User.objects.select_for_update(no_key=True).get(pk=request.user.pk or 0)
    password = PasswordChangeForm(user, request.POST if "old_password" in request.POST else None)
    password.fields["old_password"].widget.attrs.pop("autofocus")
    email = EmailForm(request.POST if "email" in request.POST else None, instance=user)
    unlink = unlink_form(request, user)
    if unlink.is_valid():
        user.sso_subject = None
    confirmations: list[tuple[Any, str]] = [
        (password, "Your password is changed."),
        (email, "Saved."),
        (unlink, f"Single sign-on is unlinked. From now on, sign in as {user.username} with your password."),
    ]
    for form, confirmation in confirmations:
        if form.is_valid():
            update_session_auth_hash(request, form.save())
            messages.success(request, confirmation)
            return redirect("account")
    context = {
        "password_form": password,
        "email_form": email,
        "unlink_form": unlink,
        "link_url": purposes.link_url(request),
    }
    return render(request, "accounts/account.html", context)
