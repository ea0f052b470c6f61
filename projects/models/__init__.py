from projects.models.milestone import Milestone
from projects.models.people import ApiKey, Invitation, KeyScope, Membership, Role, User
from projects.models.project import Project
from projects.models.reset_mail import ResetMail

__all__ = ["ApiKey", "Invitation", "KeyScope", "Membership", "Milestone", "Project", "ResetMail", "Role", "User"]
