"""`similar`, `analogy`, `search`, `topics`, `show` and `path`."""

from typing import Any

import click

from distmodels.cli.options import Decorator, together
from distmodels.cli.terminal import say, say_json, say_table
from distmodels.errors import UserError
from distmodels.printable import plain
lazy from distmodels.api.run import Run
lazy from distmodels.api.run import open as open_run
lazy from distmodels.models.base import WordModel
lazy from distmodels.report.summary import summary_lines

version_options = together(
    click.option("--version", metavar="NAME", help="Default: the current one."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)
_snippets = click.option("--snippets/--no-snippets", default=True, help="Quote the documents, if the corpus is there.")
_WORD_MODELS = "the first there is of swivel, word2vec, glove, ppmi, lsa and lda"


def query_options(default_model: str) -> Decorator:
    return together(click.option("--model", metavar="NAME", help=f"Default: {default_model}."), version_options)


def _how_many(what: str) -> Decorator:
    return click.option(
        "-n", "--top", "n", type=click.IntRange(1), default=10, metavar="N", help=f"{what}. Default: 10."
    )


def opened(out: str, version: str | None) -> Run:
    return open_run(out, version)


def _say_neighbours(model: WordModel, asked: list[str], found: list[tuple[str, float]], as_json: bool) -> None:
    for word in asked:
        terms = [model.terms[row] for row in model.look_up(word)]
        if terms != [word.lower()] and terms != [word]:
            click.echo(plain(f'"{word}" is read as {" + ".join(terms)}'), err=True)
    if not found:
        click.echo(f"{model.name} has learned no neighbours for that.", err=True)
    if as_json:
        say_json([{"term": term, "score": cosine} for term, cosine in found])
    else:
        say_table([(term, f"{cosine:.3f}") for term, cosine in found])


@click.command()
@click.argument("out")
@click.argument("word")
@_how_many("Neighbours")
@query_options(_WORD_MODELS)
def similar(out: str, word: str, n: int, model: str | None, version: str | None, as_json: bool) -> None:
    """The words nearest to WORD, with their cosines."""
    words = opened(out, version).model_for("word vectors", model)
    _say_neighbours(words, [word], words.most_similar(word, n), as_json)


@click.command()
@click.argument("out")
@click.argument("a")
@click.argument("b")
@click.argument("c")
@_how_many("Answers")
@query_options(_WORD_MODELS)
def analogy(out: str, a: str, b: str, c: str, n: int, model: str | None, version: str | None, as_json: bool) -> None:
    """A is to B as C is to what? Try: man king woman."""
    words = opened(out, version).model_for("word vectors", model)
    _say_neighbours(words, [a, b, c], words.analogy(a, b, c, n), as_json)


@click.command()
@click.argument("out")
@click.argument("query", required=False)
@click.option("--id", metavar="ID", help="Instead of QUERY: documents like this stored one.")
@click.option("--term", metavar="WORD", help="Instead of QUERY: documents by LSA's relevance of this term to them.")
@click.option("--tokens", is_flag=True, help="Only cut QUERY at spaces, for a corpus that was lists of tokens.")
@_how_many("Documents")
@_snippets
@query_options("the first there is of lsa, sif and lda")
def search(out: str, query: str | None, tokens: bool, version: str | None, as_json: bool, **options: Any) -> None:
    """The documents nearest to a text, with their cosines."""
    hits = opened(out, version).search(query.split() if tokens and query else query, **options)
    if as_json:
        say_json([hit._asdict() for hit in hits])
    else:
        say_table([(f"{hit.score:.3f}", hit.id, hit.snippet or "") for hit in hits])


def _heading(group: dict[str, Any]) -> str:
    if "component" in group:
        return f"concept {group['component']}, singular value {group['singular_value']:.4g}"
    name = next(f"{kind} {group[key]}" for key, kind in _GROUP_KEYS.items() if key in group)
    return f"{name}, {group['share']:.1%}" if "share" in group else name


_GROUP_KEYS = {"topic_id": "topic", "cluster_id": "cluster", "label": "class"}


@click.command()
@click.argument("out")
@_how_many("Terms for each")
@click.option(
    "--relevance",
    type=click.FloatRange(0, 1),
    default=1.0,
    help="For lda: 1, the default, ranks terms by probability, and 0 by how peculiar they are to the topic. Try 0.6.",
)
@click.option(
    "--documents",
    "n_documents",
    type=click.IntRange(0),
    default=2,
    metavar="N",
    help="Typical ones for each. Default: 2.",
)
@_snippets
@query_options("the first there is of lda, clusters, lsa and bayes")
def topics(out: str, n: int, version: str | None, as_json: bool, **options: Any) -> None:
    """Topics, concepts, clusters or classes, by their top terms."""
    groups = opened(out, version).topics(n_terms=n, **options)
    if as_json:
        return say_json(groups)
    for group in groups:
        terms = group["top_terms"]
        if "component" in group:
            terms = [
                f"-{term}" if weight < 0 else term for term, weight in zip(terms, group["top_weights"], strict=True)
            ]
        say(f"{_heading(group)}: {', '.join(terms)}")
        if documents := group.get("typical"):
            say_table([("  ", f"{hit['score']:.2f}", hit["id"], hit["snippet"] or "") for hit in documents])
            say("")
    return None


@click.command()
@click.argument("out")
@query_options("the whole version")
def show(out: str, model: str | None, version: str | None, as_json: bool) -> None:
    """What a version holds, or one model's settings and metrics."""
    run = opened(out, version)
    if model:
        shown = run[model]
        facts = run.manifest["models"][model] | {"metrics": shown.metrics, "history": shown.history}
        if as_json:
            say_json(facts)
        else:
            settings = [(f"{model}.{key}", value) for key, value in facts["settings"].items()]
            say_table([("trained in", shown.version), *settings, *shown.metrics.items()])
            say(*shown.highlights())
    elif as_json:
        say_json(run.manifest)
    else:
        say(f"Version {run.version}, from {run.manifest['corpus']}", "", *summary_lines(run.manifest, run.stored))


@click.command()
@click.argument("out")
@click.argument("named", metavar="[MODEL]", required=False)
@query_options("the version's own folder")
def path(out: str, named: str | None, model: str | None, version: str | None, as_json: bool) -> None:
    """Where a version's files are, or one model's."""
    if named and model and named != model:
        raise UserError(f"Name one model, not both {named} and {model}.")
    run, name = opened(out, version), named or model
    folder = run[name].folder if name else run.folder
    if as_json:
        say_json({"version": run.version, "path": folder.url})
    else:
        say(folder.url)


COMMANDS = (similar, analogy, search, topics, show, path)
