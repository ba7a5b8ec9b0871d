"""Judge Weir's answers by the truth."""

from dataclasses import dataclass

from benchmarks.replay.cases import PullRequest
from benchmarks.replay.installation import Answer
from benchmarks.replay.truth import Truth

MAX_SHARE_IN_VAIN = 0.2


@dataclass(frozen=True)
class Result:
    name: str
    ci: str
    author: str
    answer: Answer
    truth: Truth
    wrongly_safe: bool
    asked_in_vain: list[str]
    not_asked: list[str]


@dataclass(frozen=True)
class Totals:
    pull_requests: int
    wrongly_safe: int
    harmless: int
    harmless_and_safe: int
    requests: int
    requests_in_vain: int
    share_in_vain: float
    not_asked: int
    meets_target: bool


def score(pull_request: PullRequest, answer: Answer, truth: Truth) -> Result:
    """Return the judgement of one pull request.

    `not_asked` lists the teams, other than the author's, whose data changes without a review. It shows whether few
    requests in vain were bought by asking too few.
    """
    concerned = {*truth.teams_with_edited_code, *truth.teams_with_changed_data}
    return Result(
        name=pull_request.name,
        ci=pull_request.ci,
        author=pull_request.author,
        answer=answer,
        truth=truth,
        wrongly_safe=answer.verdict == "safe" and bool(truth.tables),
        asked_in_vain=[team for team in answer.teams_asked if team not in concerned],
        not_asked=sorted(set(truth.teams_with_changed_data) - {*answer.teams_asked, pull_request.author}),
    )


def add_up(results: list[Result]) -> Totals:
    harmless = [result for result in results if not result.truth.tables]
    wrongly_safe = sum(result.wrongly_safe for result in results)
    requests = sum(len(result.answer.teams_asked) for result in results)
    in_vain = sum(len(result.asked_in_vain) for result in results)
    share = in_vain / requests if requests else 0.0
    return Totals(
        pull_requests=len(results),
        wrongly_safe=wrongly_safe,
        harmless=len(harmless),
        harmless_and_safe=sum(result.answer.verdict == "safe" for result in harmless),
        requests=requests,
        requests_in_vain=in_vain,
        share_in_vain=share,
        not_asked=sum(len(result.not_asked) for result in results),
        meets_target=not wrongly_safe and share <= MAX_SHARE_IN_VAIN,
    )
