"""What a record keeps of the policy that a request was judged by, and of its tests."""

from typing import Any

from django.conf import settings

from impact.models import ChangeRequest
from impact.rules.required_tests import required_tests


def policy_and_tests(request: ChangeRequest) -> dict[str, Any]:
    return {
        "required_tests": required_tests((request.shown_assessment or {})["findings"]),
        "policy": {"version": 1, "review_days": settings.WEIR_REVIEW_DAYS, "tests_hold_approval": False},
    }
