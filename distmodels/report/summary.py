"""A version in a few lines, for the terminal and for Prefect. It names terms, and never quotes a document."""

from typing import Any

from distmodels.models.stored import StoredModels

_N_NAMES = 3
_N_EXAMPLES = 6
_STILL = 0.001
_STARTS = {"warm": "retrained from the previous version", "carried": "unchanged"}


def _some(names: list[str]) -> str:
    return ", ".join(names[:_N_NAMES]) + (f" and {len(names) - _N_NAMES:,} more" if len(names) > _N_NAMES else "")


def corpus_lines(manifest: dict[str, Any]) -> list[str]:
    found = manifest["statistics"]
    lines = [
        f"{found['documents']:,} documents and {found['tokens']:,} tokens in {found['files']:,} file(s), "
        f"{found['files_read']:,} newly read",
        f"{found['terms']:,} terms kept of {found['distinct_terms']:,}, "
        f"covering {1 - found['unknown_rate']:.1%} of the text",
        f"{found['empty_documents']:,} empty documents, {len(manifest['skipped_files']):,} files skipped",
    ]
    if found["dropped_ids"]:
        lines.append(f"{found['dropped_ids']:,} rows dropped for repeating an id")
    if found["copies"]:
        lines.append(f"{found['copies']:,} repeated texts left out of training")
    lines += [f"skipped: {reason}" for reason in list(manifest["skipped_files"].values())[:_N_NAMES]]
    if manifest["ignored_files"]:
        lines.append(f"not read, as they are another kind of file: {_some(manifest['ignored_files'])}")
    return lines


def model_lines(manifest: dict[str, Any], models: StoredModels, name: str) -> list[str]:
    described = manifest["models"][name]
    lines = [_STARTS[described["start"]]] if described["start"] in _STARTS else []
    lines += models[name].highlights() or [", ".join(f"{key} {value:,}" for key, value in models[name].metrics.items())]
    n_unknown = described["documents_without_terms"] or 0
    if n_unknown > manifest["statistics"]["empty_documents"]:
        lines.append(f"{n_unknown:,} documents have no term that it knows")
    return lines


def change_lines(manifest: dict[str, Any]) -> list[str]:
    if not (changes := manifest["changes"]):
        return []
    lines = []
    for kind in ("new", "lost"):
        count, examples = changes[f"{kind}_terms"]["count"], changes[f"{kind}_terms"]["examples"][:_N_EXAMPLES]
        if count:
            lines.append(f"{count:,} {kind} term(s)" + (f": {', '.join(examples)}" if examples else ""))
    for name, words in changes["moved_words"].items():
        if moved := [word["term"] for word in words[:_N_EXAMPLES] if word["moved"] > _STILL]:
            lines.append(f"{name} moved most: {', '.join(moved)}")
    for name, groups in changes["groups"].items():
        noun = "topic" if name == "lda" else "cluster"
        lines.append(f"{sum(group['status'] == 'kept' for group in groups)} {noun}(s) keep their ids")
        turned_over = [group for group in groups if group["status"] != "kept"]
        lines += [
            f"{group['status']} {noun} {group['id']}: {', '.join(group['top_terms'][:_N_EXAMPLES])}"
            for group in turned_over[: 2 * _N_EXAMPLES]
        ]
    return lines


def summary_lines(manifest: dict[str, Any], models: StoredModels) -> list[str]:
    sections = {
        "corpus": corpus_lines(manifest),
        **{name: model_lines(manifest, models, name) for name in manifest["models"]},
        "changed": change_lines(manifest),
        "note": manifest["notes"],
        "seconds": [", ".join(f"{stage} {seconds:.1f}" for stage, seconds in manifest["seconds"].items())],
        "files": [models.folder.url],
    }
    width = max(map(len, sections)) + 2
    return [
        f"{'' if number else title:<{width}}{line}"
        for title, lines in sections.items()
        for number, line in enumerate(lines)
    ]
