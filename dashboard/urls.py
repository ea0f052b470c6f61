from django.urls import include, path

from dashboard.advisor import calculator, compare
from dashboard.advisor import pages as advisor
from dashboard.alerts import pages as alerts
from dashboard.pages import calls, conversations, keys, misses, overview, prices, projects, setup, status, team, upload
from dashboard.reports import pages as reports
from dashboard.reports.organization import organization

project_pages = [
    path("", overview.overview, name="overview"),
    path("misses/", misses.misses, name="misses"),
    path("conversations/", conversations.conversations, name="conversations"),
    path("conversations/timeline/", conversations.timeline, name="conversation"),
    path("calls/", calls.calls, name="calls"),
    path("calls.csv", calls.export, name="calls-csv"),
    path("calls.jsonl", calls.export_records, name="calls-jsonl"),
    path("calls/<int:pk>/", calls.call, name="call"),
    path("advisor/", advisor.advisor, name="advisor"),
    path("advisor/steps/<key>/", advisor.choose, name="choose"),
    path("advisor/replay/", advisor.replay, name="replay"),
    path("advisor/compare/", compare.compare, name="compare"),
    path("advisor/calculator/", calculator.in_project, name="calculator"),
    path("reports/", reports.reports, name="reports"),
    path("reports/files/<name>", reports.download, name="report-file"),
    path("reports/<name>/", reports.report, name="report"),
    path("reports/<name>/change/", reports.change, name="report-change"),
    path("alerts/", alerts.alerts, name="alerts"),
    path("delivery/", alerts.delivery, name="delivery"),
    path("delivery/<int:pk>/", alerts.destination, name="destination"),
    path("prices/", prices.prices, name="prices"),
    path("prices/<kind>/", prices.add, name="prices-add"),
    path("prices/<kind>/<int:pk>/remove/", prices.remove, name="prices-remove"),
    path("setup/", setup.setup, name="setup"),
    path("setup/arrivals/", setup.arrivals, name="arrivals"),
    path("upload/", upload.upload, name="upload"),
    path("settings/", projects.settings, name="settings"),
    path("team/", team.team, name="team"),
    path("team/<int:pk>/", team.member, name="member"),
    path("team/invitations/<int:pk>/", team.withdraw, name="withdraw"),
    path("keys/", keys.keys, name="keys"),
    path("keys/<int:pk>/revoke/", keys.revoke, name="revoke"),
    path("status/", status.status, name="status"),
    path("delete/", projects.delete, name="delete"),
]
urlpatterns = [
    path("", projects.home, name="home"),
    path("calculator/", calculator.alone, name="calculator-alone"),
    path("organization/", organization, name="organization"),
    path("projects/new/", projects.create, name="new-project"),
    path("projects/<int:project_id>/", include(project_pages)),
]
