from analysis.models.advice import AppSizes, StepChoice, Study
from analysis.models.overrides import Alias, CacheSetting, CatalogUpdate, CustomRate, Discount
from analysis.models.results import Block, Conversation, Rollup, Verdict
from analysis.models.working import Claim, Progress, StoredTrace

__all__ = [
    "Alias",
    "AppSizes",
    "Block",
    "CacheSetting",
    "CatalogUpdate",
    "Claim",
    "Conversation",
    "CustomRate",
    "Discount",
    "Progress",
    "Rollup",
    "StepChoice",
    "StoredTrace",
    "Study",
    "Verdict",
]
