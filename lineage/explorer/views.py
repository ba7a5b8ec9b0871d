"""The explorer's page, its panel, its suggestions and its SVG file."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from accounts.errors import BadInput
from accounts.pages import page_of
from lineage import search
from lineage.explorer import controls, drawing, listing, sentences
from lineage.explorer.answer import Answer, ask
from lineage.explorer.bounds import Shown, bounded
from lineage.explorer.diagram import link_id
from lineage.explorer.labelling import label_by_columns
from lineage.explorer.levels import ends_of
from lineage.explorer.panels import panel
from lineage.explorer.paths import Path
from lineage.explorer.question import MAX_CARDS, Level, Question, View
from lineage.store.graph import StoredGraph, environments
from lineage.vocabulary import Evidence


def _question(request: HttpRequest) -> Question:
    return Question.parse(dict(request.GET.lists()))


def explore(request: HttpRequest) -> HttpResponse:
    question = Question()
    try:
        question = _question(request)
        if "" in request.GET.values():
            # A form sends its empty fields too, and this address is one to pass on.
            return redirect(question.url())
        context, status = _results(request, ask(question, trust_full_names=True)), 200
    except BadInput as error:
        context, status = {"error": error, "title": "Explore"}, error.status
    shared = {
        "question": question,
        "typed": ".".join(filter(None, (request.GET.get("asset"), request.GET.get("column")))),
        "env": question.env,
        "environments": environments(),
        "evidence_types": list(Evidence),
    }
    return render(request, "explorer/explore.html", shared | controls.forms(question) | context, status=status)


def _results(request: HttpRequest, answer: Answer) -> dict[str, Any]:
    question, selected = answer.question, request.GET.get("link", "")
    context = {
        "answer": answer,
        "title": sentences.title(answer),
        "setting": sentences.setting(answer),
        "summary": sentences.summary(answer),
        "notes": sentences.left_out(answer),
        "trail": controls.trail(answer),
        "switches": controls.switches(answer),
        "paths": [(path, min(step.strongest.confidence or 0 for step in path)) for path in listing.path_steps(answer)],
        "panel": panel(answer, request.GET.get("card", ""), selected),
        "here": question.url(),
        "download_url": question.url("explore-svg"),
    }
    if question.view == View.LIST:
        page = page_of(request, [*listing.rows_of(answer), *listing.unlinked(answer)])
        rows = [row for row in page if isinstance(row, listing.Row)]
        label_by_columns(answer, (row.link for row in rows))
        loose = [card for card in page if not isinstance(card, listing.Row)]
        return context | {"page": page, "rows": rows, "unlinked": loose}
    shown = _shown(answer)
    return context | {
        "picture": drawing.for_page(shown, controls.addresses(question)) if shown.ports else "",
        "not_drawn": sentences.not_drawn(answer, shown),
        "is_full": shown.is_full,
        "list_url": question.but(view=View.LIST).url(),
        "larger_url": question.cards < MAX_CARDS and question.but(cards=min(question.cards * 2, MAX_CARDS)).url(),
    }


def _shown(answer: Answer) -> Shown:
    question = answer.question
    shown = bounded(answer.diagram, question.cards, answer.depth, question.open, _links_on(answer.paths, answer.level))
    label_by_columns(answer, shown.links.values())
    return shown


def _links_on(paths: Sequence[Path], level: Level) -> list[str]:
    return [link_id(*ends_of(hop, False, level == Level.COLUMN)) for path in paths for hop in path]


def details(request: HttpRequest) -> HttpResponse:
    question = _question(request)
    found = panel(ask(question, trust_full_names=True), request.GET.get("card", ""), request.GET.get("link", ""))
    if not found:
        raise BadInput("That is no longer part of this lineage. Load the page again.")
    return render(request, "explorer/panel.html", {"panel": found, "here": question.url(), "env": question.env})


def download(request: HttpRequest) -> HttpResponse:
    answer = ask(_question(request), trust_full_names=True)
    shown, title = _shown(answer), sentences.title(answer)
    notes = [sentences.setting(answer), sentences.summary(answer), sentences.not_drawn(answer, shown)]
    svg = drawing.as_file(shown, title, [*notes, *sentences.left_out(answer)])
    name = slugify(f"lineage {title[:80].replace('.', ' ')}")
    headers = {"Content-Disposition": f'attachment; filename="{name}.svg"'}
    return HttpResponse(svg, content_type="image/svg+xml; charset=utf-8", headers=headers)


def suggest(request: HttpRequest) -> HttpResponse:
    """From the catalog of the chosen date, where an asset that has since gone can still be found."""
    question = Question.parse({name: request.GET.getlist(name) for name in ("env", "at", "known_at")})
    text = request.GET.get("to") or request.GET.get("asset", "")
    found = search.suggestions(StoredGraph(question.env, *question.moment), text)
    return render(request, "lineage/suggestions.html", {"suggestions": found})
