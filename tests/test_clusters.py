import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from distributed import Client
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

import distmodels
from distmodels.cluster.kmeans import kmeans
from distmodels.models.clusters.infer import assign
from distmodels.models.clusters.seeding import starting_centres
from distmodels.storage.arrays import save_arrays
from distmodels.storage.location import Location
from tests.corpora import TINY, planted, stored_documents, vectors_of, write_corpus

SMALL = TINY | {"report.enabled": False, "lsa.dim": 8, "clusters.k": 4, "models": ["clusters"]}


def ids_by_theme(run):
    return {entry["top_terms"][0].partition("w")[0]: entry["cluster_id"] for entry in run["clusters"].clusters()}


@pytest.mark.parametrize("base", ["lsa", "lda", "sif"])
def test_planted_themes_are_found_and_named(tmp_path, base):
    table = pa.concat_tables([planted(), pa.table({"id": ["blank"], "text": [""], "label": ["none"]})])
    corpus = write_corpus(tmp_path / "in", table, 3)
    run = distmodels.train(
        corpus, tmp_path / "out", SMALL, clusters={"vectors": base}, sif={"vectors": "lsa"}, lda={"topics": 4}
    )
    model, stored, id_of = run["clusters"], stored_documents(run, "clusters"), ids_by_theme(run)
    assert stored.column_names == ["id", "n_tokens", "cluster"]
    found = stored["cluster"].to_pylist()
    assert found == [id_of.get(label.replace("theme", "t")) for label in table["label"].to_pylist()]
    assert model.transform([*table["text"].to_pylist()[:9], "unheard"]).tolist() == [*found[:9], None]
    assert [entry["share"] for entry in model.clusters()] == [found.count(number) / 600 for number in range(4)]
    assert pq.read_table(f"{run.folder}/clusters/clusters.parquet").to_pylist() == model.clusters(20)


def test_distributed_passes_equal_scikit_learns(tmp_path, cluster):
    points = normalize(np.random.default_rng(0).normal(size=(900, 5))).astype(np.float32)
    blocks = [(Location.of(tmp_path / f"{n}"), size) for n, size in enumerate([500, 0, 399, 1])]
    for (file, _), block in zip(blocks, np.split(points, [500, 500, 899]), strict=True):
        save_arrays(file, {"points": block})
    centres, n_passes = kmeans(cluster, blocks, points[:6], 4)
    peer = KMeans(6, init=points[:6], n_init=1, max_iter=4, tol=0).fit(points)
    assert n_passes == 4
    np.testing.assert_allclose(centres, peer.cluster_centers_, atol=1e-5)
    assert np.array_equal(assign(points * 7, centres), peer.predict(points))


def test_a_misplaced_centre_moves_to_where_it_is_needed():
    groups = np.repeat(np.arange(5), 100)
    points = normalize(np.eye(20)[groups] + np.random.default_rng(0).normal(0, 0.05, (500, 20))).astype(np.float32)
    earlier = np.where(groups == 4, -1, groups)
    earlier[:50] = 4
    assert normalized_mutual_info_score(
        groups, assign(points, starting_centres(points, earlier, 5, 0))
    ) == pytest.approx(1)


def test_k_is_lowered_to_the_distinct_documents(tmp_path):
    run = distmodels.train(["apple pear", "apple pear", "dog cat", "cat dog", ""], tmp_path, SMALL)
    assert any("clusters.k was lowered from 4 to 2" in note for note in run.manifest["notes"])
    found = stored_documents(run, "clusters")["cluster"].to_pylist()
    assert found in ([0, 0, 1, 1, None], [1, 1, 0, 0, None])


def test_ids_outlast_growth_a_fresh_start_and_new_documents_but_not_their_theme(tmp_path):
    corpus, out = tmp_path / "in", tmp_path / "out"
    first = ids_by_theme(distmodels.train(write_corpus(corpus, planted()), out, SMALL))

    more = planted(400, seed=1, first_id=1000)
    write_corpus(corpus, more.filter(pc.field("label") == f"theme{max(first, key=first.get)[1]}"), name="more")
    grown = distmodels.train(corpus, out, SMALL)
    assert grown.manifest["models"]["clusters"]["start"] == "warm"
    assert ids_by_theme(grown) == first
    assert ids_by_theme(distmodels.train(corpus, out, SMALL, seed=5, lsa={"dim": 6}, fresh=True)) == first

    others = planted(900, n_themes=5, seed=2, first_id=2000).filter(pc.field("label") != "theme1")
    replaced = distmodels.train(write_corpus(tmp_path / "others", others), out, SMALL, gate={"enabled": False})
    assert ids_by_theme(replaced) == {"t0": first["t0"], "t2": first["t2"], "t3": first["t3"], "t4": 4}


@pytest.mark.slow
def test_newsgroups_nmi_is_level_with_scikit_learns(tmp_path, data):
    run = distmodels.train(data / "newsgroups", tmp_path, {"report.enabled": False}, models=["clusters"])
    labels = pq.read_table(data / "newsgroups")["label"].to_pylist()
    points = normalize(vectors_of(stored_documents(run, "lsa")))
    peers = [KMeans(20, random_state=seed).fit(points) for seed in range(5)]
    ours = normalized_mutual_info_score(labels, stored_documents(run, "clusters")["cluster"].to_pylist())
    assert ours >= np.mean([normalized_mutual_info_score(labels, peer.labels_) for peer in peers]) - 0.02
    assert run["clusters"].metrics["mean_squared_distance"] <= np.mean([peer.inertia_ for peer in peers]) / len(points)


@pytest.mark.slow
def test_worker_processes_give_the_same_bits_as_one_thread(tmp_path, process_client):
    corpus, settings = (
        write_corpus(tmp_path / "in", planted(), 6),
        SMALL | {"clusters.k": 9, "input.piece_bytes": 20_000},
    )
    alone = distmodels.train(corpus, tmp_path / "alone", settings, workers=1)
    spread = distmodels.train(corpus, tmp_path / "spread", settings, client=process_client)
    assert np.array_equal(alone["clusters"].centres, spread["clusters"].centres)


def test_no_task_key_reaches_the_scheduler_twice(tmp_path, monkeypatch):
    def recording(client, graph, *args, **options):
        submitted.extend(dict(graph if isinstance(graph, dict) else graph.__dask_graph__()))
        return get(client, graph, *args, **options)

    submitted, get = [], Client.get
    monkeypatch.setattr(Client, "get", recording)
    distmodels.train(planted(), tmp_path, {"report.enabled": False, "lsa.dim": 5, "clusters.k": 4}, models="clusters")
    kmeans_keys = [key for key in submitted if "points" in str(key) or "value" in str(key)]
    assert kmeans_keys and len(kmeans_keys) == len(set(kmeans_keys))
