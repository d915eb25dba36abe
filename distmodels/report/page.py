"""report.html: one file that needs no network, and whose size and cost do not grow with the corpus."""

from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from distmodels.models.stored import StoredModels
from distmodels.report import sections
from distmodels.report.summary import corpus_lines
from distmodels.report.topics import topic_section

REPORT = "report.html"


def _asset(name: str) -> str:
    return (files("distmodels.report") / "assets" / name).read_text("utf-8")


def _page_assets() -> dict[str, Any]:
    # Read as a file, because plotly.offline.get_plotlyjs, which does just that, imports IPython if it is installed.
    library = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    scripts = [library, *map(_asset, ("charts.js", "topics.js", "words.js"))]
    return {
        "style": Markup(_asset("report.css")),
        "scripts": list(map(Markup, scripts)),
        # The browser runs only these scripts, and lets the page load nothing.
        "hashes": [Markup(b64encode(sha256(script.encode()).digest()).decode()) for script in scripts],
    }


def _figure(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "–" if value is None else value
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"


def _environment() -> Environment:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else sections.shown(value, 400),
    )
    environment.filters |= {"figure": _figure, "percent": lambda share: "–" if share is None else f"{share:.1%}"}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render_report(stored: StoredModels, manifest: dict[str, Any]) -> str:
    models: dict[str, Any] = {name: stored[name] for name in manifest["models"]}
    with ThreadPoolExecutor(1) as pool:  # the topics' excerpts mostly wait for the corpus to be read
        topics = pool.submit(topic_section, models["lda"], manifest) if "lda" in models else None
        words = sections.word_maps(models)
        template, assets = _environment().from_string(_asset("report.html.jinja")), _page_assets()
    data = {
        "frequencies": sections.frequencies(stored.vocabulary),
        "topics": topics and topics.result(),
        "lsa": sections.spectrum(models["lsa"]) if "lsa" in models else None,
        "words": words,
        "confusion": sections.confusion(models["bayes"]) if "bayes" in models else None,
        "curves": sections.curves(models),
        "seconds": list(manifest["seconds"].items()),
    }
    return template.render(
        manifest=manifest,
        corpus_name=manifest["corpus"].rpartition("/")[2],
        remarks=corpus_lines(manifest)[3:] + manifest["notes"],
        data=data,
        concepts=sections.first_concepts(models["lsa"]) if "lsa" in models else None,
        clusters=models["clusters"].clusters(10) if "clusters" in models else None,
        classes=sections.largest_classes(models["bayes"]) if "bayes" in models else None,
        **assets,
    )


def write_report(stored: StoredModels, manifest: dict[str, Any]) -> None:
    """`stored` is the whole version, though its folder may not have the manifest yet."""
    (stored.folder / REPORT).write_bytes(render_report(stored, manifest).encode())
