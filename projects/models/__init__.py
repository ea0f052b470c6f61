from projects.models.milestone import Milestone
from projects.models.people import ApiKey, Invitation, KeyScope, Membership, Role, User
from projects.models.project import Project

__all__ = ["ApiKey", "Invitation", "KeyScope", "Membership", "Milestone", "Project", "Role", "User"]
