"""CORPUS and OUT on S3, which is moto on loopback. Each worker has a scratch disk of its own, and nothing else."""

import json

import boto3
import pyarrow.parquet as pq
import pytest

from tests.operations.gateway import failing
from tests.operations.processes import ROOT, Watch, contents, free_port, is_listening, wait_until

SECRET = "planted-secret-key-0123456789"
KEY_ID = "PLANTEDKEYID"


class Store:
    def __init__(self, port):
        self.port = port
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }
        session = boto3.Session(KEY_ID, SECRET, region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"])
        self.client.create_bucket(Bucket="bucket")

    def keys(self, prefix):
        listed = self.client.list_objects_v2(Bucket="bucket", Prefix=prefix).get("Contents", ())
        return [found["Key"].removeprefix(prefix) for found in listed]

    def download(self, prefix, folder):
        for page in self.client.get_paginator("list_objects_v2").paginate(Bucket="bucket", Prefix=f"{prefix}/"):
            for key in (found["Key"] for found in page.get("Contents", ())):
                (folder / key).parent.mkdir(parents=True, exist_ok=True)
                (folder / key).write_bytes(self.client.get_object(Bucket="bucket", Key=key)["Body"].read())
        return folder / prefix


@pytest.fixture(scope="module")
def store(tmp_path_factory, corpus):
    with Watch(tmp_path_factory.mktemp("moto")) as watch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        watch.python("-m", "moto.server", "--host", "127.0.0.1", "--port", port := free_port())
        wait_until(lambda: is_listening(port), "moto")
        store = Store(port)
        for file in corpus.iterdir():
            store.client.upload_file(file, "bucket", f"corpus/{file.name}")
        yield store


@pytest.mark.slow
def test_a_run_on_s3_equals_one_on_disk_and_leaks_no_credential(store, watch, tmp_path, undisturbed):
    port, models = free_port(), "lsa,lda,swivel"
    processes = [watch.scheduler(port)]
    for disk in (tmp_path / "first", tmp_path / "second"):
        disk.mkdir()
        processes.append(watch.worker(port, env=store.environment | {"TMPDIR": str(disk)}, cwd=disk))
    scheduler = f"tcp://127.0.0.1:{port}"

    def command(*args):
        processes.append(watch.python("-m", "distmodels", *args, env=store.environment))
        return processes[-1].finish()

    def train(models, **settings):
        settings = {"scheduler": scheduler, "cluster.checkpoint_seconds": 1} | settings
        processes.append(watch.run("s3://bucket/corpus", "s3://bucket/out", models, settings, env=store.environment))
        return processes[-1].finish()

    train(models)
    out = store.download("out", tmp_path / "copy")
    version = json.loads((out / "current.json").read_text())["version"]
    assert contents(out / "versions" / version) == undisturbed(models)
    assert "Nothing has changed" in train(models)
    train(f"{models},dtm", **{"report.enabled": True})  # the others are carried over, inside the store
    assert "t0w" in command("similar", "s3://bucket/out", "t0w0")
    command("apply", "s3://bucket/out", "s3://bucket/corpus", "s3://bucket/applied", "--scheduler", scheduler)
    assert len(pq.read_table(store.download("applied", tmp_path / "copy") / "lsa/documents")) == 900

    assert not [path for path in watch.take("written") if path.endswith((".arrays", ".parquet", ".json"))]
    store.download("out", tmp_path / "copy")
    stored = [path.read_bytes() for path in (tmp_path / "copy").rglob("*") if path.is_file()]
    assert list((tmp_path / "copy").rglob("report.html"))
    for text in [*stored, *(process.output.encode() for process in processes)]:
        assert SECRET.encode() not in text
        assert KEY_ID.encode() not in text


def test_a_local_run_reads_and_writes_s3(store, watch, tmp_path, undisturbed):
    watch.run("s3://bucket/corpus", "s3://bucket/local", env=store.environment).finish()
    (version,) = (store.download("local", tmp_path) / "versions").iterdir()
    assert contents(version) == undisturbed("lsa,dtm")


def without_credentials(store, tmp_path):
    kept = {key: value for key, value in store.environment.items() if "ACCESS_KEY" not in key}
    return kept | {"HOME": str(tmp_path)}


@pytest.mark.slow
def test_credentials_are_not_sent_to_a_worker_that_lacks_them(store, watch, tmp_path):
    watch.scheduler(port := free_port())
    watch.worker(port, env=without_credentials(store, tmp_path))
    settings = {"scheduler": f"tcp://127.0.0.1:{port}"}
    output = watch.run("s3://bucket/corpus", "s3://bucket/other", settings=settings, env=store.environment).finish(2)
    assert "The Dask worker" in output
    assert "cannot see s3://bucket/corpus/" in output
    assert "credentials" in output


@pytest.mark.slow
def test_a_missing_bucket_or_missing_credentials_are_the_users_mistake(store, watch, corpus, tmp_path):
    output = watch.run(corpus, "s3://bucket/other", env=without_credentials(store, tmp_path)).finish(2)
    assert "AWS_ACCESS_KEY_ID" in output
    assert "s3://no-such-bucket" in watch.run(corpus, "s3://no-such-bucket/out", env=store.environment).finish(2)
    query = watch.python("-m", "distmodels", "topics", "s3://bucket/out", env=without_credentials(store, tmp_path))
    assert "AWS_ACCESS_KEY_ID" in query.finish(2)
    settings = {"cache.dir": "s3://no-such-bucket/cache"}
    assert "Cannot write" in watch.run(corpus, tmp_path / "out", "lsa", settings, env=store.environment).finish(2)
    watch.run(corpus, tmp_path / "out", "lsa").finish()
    line = ("-m", "distmodels", "export", tmp_path / "out", "s3://no-such-bucket/words.txt")
    assert "Cannot write" in watch.python(*line, env=store.environment).finish(2)


@pytest.mark.slow
def test_names_with_brackets_or_colons_are_taken_as_they_are(store, watch, corpus, tmp_path):
    first, second, *_ = sorted(corpus.iterdir())
    for file, key in ((first, "in1/a.parquet"), (first, "in[1]/a.parquet"), (second, "in[1]/b::c.parquet")):
        store.client.upload_file(file, "bucket", key)
    watch.run("s3://bucket/in[1]", tmp_path / "out", "lsa", env=store.environment).finish()
    assert json.loads((tmp_path / "out/current/manifest.json").read_text())["statistics"]["documents"] == 450

    def applied(dest):
        line = ("-m", "distmodels", "apply", tmp_path / "out", "s3://bucket/in[1]", f"s3://bucket/{dest}")
        watch.python(*line, env=store.environment).finish()
        return store.keys(f"{dest}/lsa/")

    before = applied("d1")
    assert applied("d[1]") == before
    store.client.delete_object(Bucket="bucket", Key="in[1]/a.parquet")
    assert set(applied("d[1]")) < set(before)
    assert store.keys("d1/lsa/") == before
    assert not store.keys("d[1]/.lock")


@pytest.mark.slow
def test_a_refused_delete_stops_apply_before_it_mixes_versions(store, watch, corpus, tmp_path):
    line = ("-m", "distmodels", "apply", tmp_path / "out", corpus, "s3://bucket/undeletable")
    watch.run(corpus, tmp_path / "out", "lsa").finish()
    watch.python(*line, env=store.environment).finish()
    before = store.keys("undeletable/lsa/")
    watch.run(corpus, tmp_path / "out", "lsa", {"seed": 1}).finish()
    with failing(store, "DELETE /bucket/undeletable/lsa/", 403, "AccessDenied") as environment:
        assert "permissions" in watch.python(*line, env=environment).finish(2)
    assert store.keys("undeletable/lsa/") == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requests", "status", "code"),
    [("GET /bucket/corpus/part-001", 503, "ServiceUnavailable"), ("PUT .*/words.parquet", 500, "InternalError")],
)
def test_a_failing_store_is_not_blamed_on_a_file(store, watch, tmp_path, undisturbed, requests, status, code):
    line = ("s3://bucket/corpus", f"s3://bucket/{code}", "lsa,dtm", {"input.max_bad_files": 1})
    with failing(store, requests, status, code) as environment:
        output = watch.run(*line, env=environment).finish(1)
    assert "The storage failed" in output
    assert "Traceback" not in output
    watch.run(*line, env=store.environment).finish()
    (version,) = (store.download(code, tmp_path) / "versions").iterdir()
    assert contents(version) == undisturbed("lsa,dtm")


@pytest.mark.slow
def test_the_lock_holds_on_s3(store, watch, corpus, tmp_path):
    watch.trap(r"vocabulary\.arrays$", "pause")
    line = (corpus, "s3://bucket/locked", "lsa", {"cache.dir": str(tmp_path)})
    first = watch.run(*line, env=store.environment)
    watch.wait_for_trap(first)
    assert "Another run" in watch.run(*line, env=store.environment).finish(2)
    first.kill_all()
    watch.run(*line, env=store.environment).finish()


@pytest.mark.slow
def test_no_credential_reaches_prefect(store, watch):
    line = ("s3://bucket/corpus", "s3://bucket/flow", "--models", "lsa")
    output = watch.python(ROOT / "flows/train.py", *line, env=store.environment).finish()
    stored = b"".join(file.read_bytes() for file in (watch.folder / "prefect").glob("prefect.db*"))
    assert b"s3://bucket/flow" in stored
    assert SECRET.encode() not in stored + output.encode()
