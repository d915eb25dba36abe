import json
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright

import distmodels
from distmodels.models.stored import StoredModels
from distmodels.report.page import render_report
from tests.corpora import TINY, planted, write_corpus
from tests.questions.conftest import HOSTILE, SECRET, SMALL

expect.set_options(timeout=30_000)


def data_in(html):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', html)[1])


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, timeout=300_000)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a run's report, and afterwards checks that it raised no error and asked for nothing but itself."""

    @contextmanager
    def open_report(run, **more):
        file, requests, errors = tmp_path / "report.html", [], []
        file.write_text(render_report(StoredModels(run.folder), run.manifest | more), "utf-8")
        with browser.new_context(offline=True) as context:
            context.set_default_timeout(300_000)
            page = context.new_page()
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", errors.append)
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.goto(file.as_uri())
            yield page
        assert (requests, errors) == ([file.as_uri()], [])

    return open_report


def click_label(page, chart, text):
    label = page.locator(f"{chart} .textpoint text").get_by_text(text, exact=True)
    label.scroll_into_view_if_needed()
    box = label.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_page_works_offline(run, opened):
    with opened(run) as page:
        for chart in ("frequencies", "topic-map", "word-map", "singular-values", "confusion", "curves", "seconds"):
            expect(page.locator(f"#{chart} .main-svg").first).to_be_visible()
        assert {"lda", "swivel"} <= {title.split()[0] for title in page.locator("#curves h3").all_text_contents()}
        assert page.locator("#seconds .ytick").all_text_contents() == list(run.manifest["seconds"])
        assert page.locator("#held, #changes").count() == 0

        ids = pq.read_table(f"{run.folder}/lda/topics.parquet")["topic_id"].to_pylist()
        assert sorted(map(int, page.locator("#topic-map .textpoint").all_text_contents())) == sorted(ids)
        topic_id = int(page.locator("tr[data-topic]").last.get_attribute("data-topic"))
        click_label(page, "#topic-map", str(topic_id))
        expect(page.locator("#topic-title")).to_contain_text(f"Topic {topic_id} ")
        lda, column = run["lda"], ids.index(topic_id)
        for relevance in (1, 0.3, 0):
            page.locator("#relevance").fill(str(relevance))
            chances = lda.vectors[:, column]
            scores = relevance * np.log(chances) + (1 - relevance) * np.log(chances / (lda.vectors @ lda.shares))
            listed = [lda.rows[term] for term in page.locator("#topic-terms .ytick").all_text_contents()]
            assert scores[listed] == pytest.approx(np.sort(scores)[::-1][:15], abs=1e-5)
        topic = run.topics()[column]
        assert page.locator(".document small bdi").all_text_contents() == [hit["id"] for hit in topic["typical"]]

        page.locator("#word-search").fill("T2W5")
        for name in ("swivel", "ppmi"):
            page.locator("#word-model").select_option(name)
            expect(page.locator("#neighbours bdi")).to_have_text([term for term, _ in run[name].most_similar("t2w5")])
        page.locator("#word-search").fill("mmon39")
        page.locator("#neighbours button").click()
        expect(page.locator("#word-title")).to_contain_text("common39 neighbours")

        page.locator("#word-map").scroll_into_view_if_needed()
        box, labels = page.locator("#word-map").bounding_box(), page.locator("#word-map .textpoint text")
        whole = labels.all_text_contents()
        page.mouse.move(box["x"] + 5, box["y"] + 5)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] - 5, steps=3)
        page.mouse.up()
        expect(labels).not_to_have_text(whole)
        page.locator("#word-search").fill("common39")
        expect(labels).to_have_text(whole)


def test_corpus_text_stays_text_in_every_section(hostile, opened):
    retired = {"id": 77, "status": "retired", "share": None, "previous_share": 0.25, "top_terms": HOSTILE}
    changes = {
        "since": "20200101-000000-000",
        "new_terms": {"count": 1234, "examples": HOSTILE},
        "lost_terms": {"count": 0, "examples": []},
        "moved_words": {"ppmi": [{"term": HOSTILE[0], "moved": 0.5}]},
        "groups": {"lda": [retired]},
    }
    with opened(
        hostile, changes=changes, held=HOSTILE[:1], notes=HOSTILE, corpus="/" + HOSTILE[1].replace("/", " ")
    ) as page:
        page.locator("#relevance").fill("1")
        page.locator("#word-search").fill("<b>bold</b>")
        for place in (
            "#topic-terms",
            "#topic-documents",
            "#topic-table",
            "#word-map",
            "#concepts",
            "#confusion",
            "#changes",
        ):
            expect(page.locator(place)).to_contain_text("<b>bold</b>")
        expect(page.locator("#held")).to_contain_text(HOSTILE[0])
        expect(page.locator("#changes")).to_contain_text(
            re.compile(r"1,234 new terms.*77\s*retired\s*25\.0%", re.DOTALL)
        )
        assert page.title().endswith("distmodels")
        assert page.locator("main img, main a, main script").count() == 0
        assert not set(page.content()) & set("\x1b\x07\x9b\u202e") - set(page.locator("script").nth(1).text_content())


def test_excerpts_are_redacted_and_can_be_turned_off(hostile):
    html = render_report(StoredModels(hostile.folder), hostile.manifest)
    documents = [document for topic in data_in(html)["topics"]["topics"] for document in topic["documents"]]
    assert len(documents) == 12 and all(document["excerpt"] for document in documents)
    assert "rarity" in html and SECRET not in html  # a word too rare to be a term can only come from an excerpt
    config = hostile.manifest["config"] | {"report": {"excerpts": False}}
    assert "rarity" not in render_report(StoredModels(hostile.folder), hostile.manifest | {"config": config})


def test_the_smallest_models_have_a_page(tmp_path, opened):
    settings = TINY | {"lda.topics": 1, "lsa.dim": 1, "ppmi.dim": 1, "report.enabled": False}
    table = {"text": ["비 눈", "비 비", None], "label": [1, 2, None]}
    run = distmodels.train(
        table, tmp_path / "out", settings, models="lsa,lda,ppmi,bayes", label_column="label", language="none"
    )
    with opened(run) as page:
        expect(page.locator("#topic-terms .ytick")).to_have_text(["비", "눈"])
        expect(page.locator("#neighbours button")).to_have_count(1)


def test_each_version_has_one_and_it_does_not_grow_with_the_corpus(tmp_path):
    sizes = []
    for n_docs, words_a_theme in ((1500, 600), (15_000, 3000)):
        source = write_corpus(
            tmp_path / f"corpus{n_docs}", planted(n_docs, words_a_theme=words_a_theme), n_files=n_docs // 500
        )
        settings = SMALL | {"report.enabled": True, "vocabulary.min_count": 1}
        run = distmodels.train(source, tmp_path / f"out{n_docs}", settings, models="lsa,lda")
        sizes.append(len((run.folder / "report.html").read_bytes()))
    assert abs(sizes[1] - sizes[0]) < 20_000
