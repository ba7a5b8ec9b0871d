"""The JSON of the change routes."""

from typing import Any

from rest_framework import serializers

from accounts.address import absolute
from impact.models import ChangeRequest
from impact.rules.changes import MAX_CHANGES, ChangeKind
from impact.states import Decision, Origin


def _optional_text(help_text: str = "") -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, allow_null=True, help_text=help_text)


class ChangeIn(serializers.Serializer):
    kind = serializers.CharField(help_text=f"One of: {', '.join(ChangeKind)}.")
    asset = serializers.CharField(help_text="A name, or name.column.")
    to = _optional_text("The new name, type, codes, grain or meaning.")


class WhatIf(serializers.Serializer):
    changes = serializers.ListField(child=ChangeIn(), min_length=1, max_length=MAX_CHANGES)
    environment = _optional_text()
    at = _optional_text("An ISO 8601 time, to ask of the graph as it was then.")


class ProposalEdit(serializers.Serializer):
    title = serializers.CharField()
    reason = _optional_text()
    effective_date = serializers.DateField(required=False, allow_null=True)
    changes = serializers.ListField(child=ChangeIn(), min_length=1, max_length=MAX_CHANGES)
    origin = _optional_text(f"One of: {', '.join(Origin)}.")
    link = _optional_text("The ticket or pull request.")

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for field in fields.values() if self.context.get("editing") else ():
            field.required = False
        return fields


class Proposal(ProposalEdit):
    environment = _optional_text()
    draft = serializers.BooleanField(default=False)


class DecisionIn(serializers.Serializer):
    team = serializers.CharField()
    decision = serializers.CharField(help_text=f"One of: {', '.join(Decision)}.")
    digest = serializers.CharField(help_text="The review's digest as you last read it.")
    comment = _optional_text("Required for a block.")
    plan = _optional_text("Required, with the date, for a migration.")
    date = serializers.DateField(required=False, allow_null=True)


class UsedColumns(serializers.Serializer):
    asset = serializers.CharField()
    columns = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()), help_text="By source, all that the asset uses."
    )


class Comment(serializers.Serializer):
    comment = serializers.CharField()


class Override(serializers.Serializer):
    reason = serializers.CharField()


class HandOver(serializers.Serializer):
    team = serializers.CharField()
    to = serializers.EmailField()


class ReviewOut(serializers.Serializer):
    team = serializers.CharField(source="team.name")
    state = serializers.CharField()
    digest = serializers.CharField()
    assignee = serializers.EmailField(source="assignee.email", default=None, allow_null=True)


class RequestSummary(serializers.ModelSerializer):
    url = serializers.SerializerMethodField()
    author = serializers.EmailField(source="author.email")

    class Meta:
        model = ChangeRequest
        fields: tuple[str, ...] = ("id", "state", "url", "title", "author", "environment", "effective_date", "deadline")

    def get_url(self, request: ChangeRequest) -> str:
        return absolute(request.get_absolute_url())


class RequestOut(RequestSummary):
    assessment = serializers.JSONField(source="shown_assessment", allow_null=True)
    reviews = ReviewOut(source="current_reviews", many=True)

    class Meta(RequestSummary.Meta):
        fields = (*RequestSummary.Meta.fields, "reason", "origin", "link", "changes", "error", "assessment", "reviews")


def given(values: dict[str, Any]) -> dict[str, Any]:
    """A text that is null means the same as one left empty."""
    return {name: "" if value is None and "date" not in name else value for name, value in values.items()}
