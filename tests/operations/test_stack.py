"""infra/local.py: a real Prefect server and worker, a Dask scheduler and two workers, and the deployed flows."""

import json
import shlex
import subprocess
from functools import partial

import httpx
import pyarrow.parquet as pq
import pytest
from distributed import Client, Security

from distmodels.config import make_config
from tests.corpora import planted, write_corpus
from tests.operations.processes import (
    PATIENCE,
    ROOT,
    SMALL,
    Watch,
    contents,
    is_alive,
    listening_hosts,
    wait_until,
)

pytestmark = pytest.mark.slow

RETRAIN, APPLY = "distmodels-train/retrain", "distmodels-apply/apply-new-files"
EAGER = {"PREFECT_WORKER_QUERY_SECONDS": "3", "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5"}
poll = partial(wait_until, pause=1)


class Stack:
    def __init__(self, watch, process, folder):
        self.watch, self.process, self.folder = watch, process, folder
        lines = (folder / "env.sh").read_text().splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        self.scheduler = self.env["DISTMODELS_SCHEDULER"]
        auth = tuple(self.env["PREFECT_API_AUTH_STRING"].split(":"))
        self.http = httpx.Client(base_url=self.env["PREFECT_API_URL"], auth=auth, timeout=PATIENCE, trust_env=False)

    def request(self, method, path, body=None):
        """The server answers 503 while SQLite is busy, and expects to be asked again."""

        def answer():
            response = self.http.request(method, path, json=body)
            return response.status_code != 503 and response

        return poll(answer, "the server").raise_for_status()

    def get(self, path):
        return self.request("GET", path).json()

    def post(self, path, **body):
        return self.request("POST", path, body).json()

    def deployment(self, name=RETRAIN):
        return self.get(f"/deployments/name/{name}")

    def runs(self, deployment):
        return self.post("/flow_runs/filter", deployments={"id": {"any_": [deployment["id"]]}})

    def start(self, deployment, **parameters):
        return self.post(f"/deployments/{deployment['id']}/create_flow_run", parameters=parameters)

    def end_of(self, run):
        def final():
            state = self.get(f"/flow_runs/{run['id']}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return poll(final, "the flow run to end")

    def parts_of(self, run, kind):
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def artifacts(self, run):
        return {found["key"].split("-")[-2]: found["data"] for found in self.parts_of(run, "artifacts") if found["key"]}

    def run_of(self, out):
        runs = self.post("/flow_runs/filter", sort="START_TIME_DESC", flow_runs={"deployment_id": {"is_null_": True}})
        return next(run for run in runs if run["parameters"]["out"] == str(out))

    def dask(self, certificates=None):
        own = certificates or self.folder / "private"
        security = Security(
            tls_ca_file=str(self.folder / "private/ca.crt"),
            tls_client_cert=str(own / "tls.crt"),
            tls_client_key=str(own / "tls.key"),
        )
        return Client(self.scheduler, security=security, set_as_default=False, timeout=3 if certificates else 60)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, corpus):
    folder = tmp_path_factory.mktemp("stack")
    with Watch(tmp_path_factory.mktemp("watch")) as watch:
        options = ("--prefect-port", 0, "--dask-port", 0)
        process = watch.python(
            ROOT / "infra/local.py", folder, *options, env=EAGER | {"DISTMODELS_CORPUS": str(corpus)}
        )
        wait_until(lambda: "Ready" in process.output or process.poll() is not None, "the stack")
        assert "Ready" in process.output, process.output
        stack, family = Stack(watch, process, folder), process.family()
        with stack.http:
            # Lest the tests happen to run when it is due.
            stack.post(f"/deployments/{stack.deployment(APPLY)['id']}/pause_deployment")
            yield stack
        process.interrupt()
        process.finish()
        wait_until(lambda: not any(map(is_alive, family)), "the stack to end")


@pytest.fixture(scope="module")
def scheduled_run(stack):
    """The deployment as prefect.yaml made it, with one more schedule, which comes due at once."""
    deployment = stack.deployment()
    # A moment that passes before the server has noticed it is skipped, so there is a series of them.
    schedule = {"interval": 10, "timezone": "UTC"}
    path = f"/deployments/{deployment['id']}/schedules"
    (added,) = stack.request("POST", path, [{"schedule": schedule}]).json()
    run = poll(lambda: [run for run in stack.runs(deployment) if run["state_type"] == "RUNNING"], "a scheduled run")[0]
    stack.request("DELETE", f"{path}/{added['id']}")
    state = stack.end_of(run)
    assert state["type"] == "COMPLETED", state["message"]
    return run


def test_a_scheduled_run_publishes_with_one_task_a_stage_and_artifacts(stack, scheduled_run):
    assert scheduled_run["auto_scheduled"]
    manifest = json.loads((stack.folder / "out/current/manifest.json").read_text())
    assert list(manifest["models"]) == ["lsa", "lda", "swivel"]
    assert manifest["config"]["cluster"]["scheduler"] == stack.scheduler

    def completed():
        tasks = stack.parts_of(scheduled_run, "task_runs")
        return {task["name"].rpartition("-")[0] for task in tasks if task["state_type"] == "COMPLETED"}

    stages = {*manifest["seconds"], "publish"}
    poll(lambda: completed() == stages, "the server to record the tasks")
    bars = [found for found in stack.parts_of(scheduled_run, "artifacts") if found["type"] == "progress"]
    assert {bar["description"]: bar["data"] for bar in bars} == dict.fromkeys(stages, 100)
    artifacts = stack.artifacts(scheduled_run)
    assert "900 documents" in artifacts["summary"]
    assert "t0w0" in artifacts["topics"]
    assert {row["model"] for row in json.loads(artifacts["metrics"])} == {"lsa", "lda", "swivel"}
    with stack.dask() as client:
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2
    assert all(executed.values())


def test_new_files_are_applied(stack, scheduled_run):
    write_corpus(stack.folder / "incoming", planted(30, first_id=5000))
    run = stack.start(stack.deployment(APPLY))
    assert stack.end_of(run)["type"] == "COMPLETED"
    assert len(pq.read_table(stack.folder / "applied/lda/documents")) == 30
    assert "30 document(s)" in stack.artifacts(run)["applied"]


def test_both_deployments_have_a_schedule_a_limit_and_typed_parameters(stack):
    for deployment in map(stack.deployment, (RETRAIN, APPLY)):
        assert [found for found in deployment["schedules"] if found["active"] and "cron" in found["schedule"]]
        assert deployment["global_concurrency_limit"]["limit"] == 1
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        stack.start(stack.deployment(), config={"lsa": {"dim": "many"}})


@pytest.mark.parametrize(
    "parameters",
    [
        {"corpus": "s3://id:hunter2@bucket/corpus"},
        {"out": "s3://bucket/out?X-Amz-Signature=hunter2"},
        {"config": {"cache": {"dir": "s3://id:hunter2@bucket/cache"}}},
        {"out": "s3://bucket/out?X-AMZ-SIGNATURE=hunter2"},
        {"out": ""},
        {"out": "relative/out"},
    ],
)
def test_the_server_stores_no_run_with_a_secret_or_a_path_that_is_not_absolute(stack, parameters):
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        stack.start(stack.deployment(), **parameters)
    assert "hunter2" not in json.dumps(stack.runs(stack.deployment()))


def test_only_loopback_and_only_members(stack, tmp_path):
    assert listening_hosts(stack.process.family()) == {"127.0.0.1"}
    assert httpx.post(f"{stack.env['PREFECT_API_URL']}/deployments/filter", trust_env=False).status_code == 401
    assert not (stack.folder / "env.sh").stat().st_mode & 0o077
    subprocess.run(["sh", ROOT / "infra/make-certificates.sh", tmp_path], check=True, capture_output=True)
    with stack.dask() as member:
        assert member.submit(abs, -1).result() == 1
    with pytest.raises(OSError):
        stack.dask(certificates=tmp_path)
    with pytest.raises(OSError):
        Client(stack.scheduler.replace("tls:", "tcp:"), set_as_default=False, timeout=3)


def test_an_overlapping_run_is_cancelled_and_cancelling_stops_dask(stack, scheduled_run, tmp_path):
    deployment = stack.deployment()
    stack.watch.trap(rf"{tmp_path}/.*/exchange/.*arrays$", "pause")
    first = stack.start(deployment, out=str(tmp_path))
    stack.watch.wait_for_trap(stack.process)
    leases = (stack.folder / "private/prefect/concurrency_leases").glob("*-*.json")
    assert len(list(leases)) == 1  # so a server that restarts now can still free the slot
    assert stack.end_of(stack.start(deployment, out=str(tmp_path)))["type"] == "CANCELLED"
    with stack.dask() as client:

        def n_tasks():
            return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

        assert n_tasks() > 0
        stack.post(f"/flow_runs/{first['id']}/set_state", state={"type": "CANCELLING"})
        assert stack.end_of(first)["type"] == "CANCELLED"
        wait_until(lambda: n_tasks() == 0, "Dask to drop the work")
    stack.watch.release()
    wait_until(lambda: not list(tmp_path.glob(".lock/*")), "the lock to be released")
    assert not (tmp_path / "current.json").exists()


def test_a_passing_fault_is_retried_but_bad_input_is_not(stack, corpus, tmp_path, undisturbed):
    def attempts(out, stage):
        def ended():
            tasks = stack.parts_of(stack.run_of(out), "task_runs")
            return [task for task in tasks if task["name"].startswith(stage) and task["end_time"]]

        return poll(ended, "the server to record the task")[0]["run_count"]

    def run(out, settings):
        return stack.watch.run(corpus, out, settings=settings, flags=["--prefect"], env=stack.env)

    stack.watch.trap(rf"{tmp_path}/.*vocabulary\.arrays$", "EIO")
    run(tmp_path / "good", {}).finish()
    assert attempts(tmp_path / "good", "vocabulary") == 2
    assert contents(tmp_path / "good/current") == undisturbed("lsa,dtm")

    output = run(tmp_path / "bad", {"text_column": "body"}).finish(2)
    assert "Traceback" not in output
    assert attempts(tmp_path / "bad", "tokens") == 1
    assert "body" in stack.end_of(stack.run_of(tmp_path / "bad"))["message"]


def test_what_changed_is_shown_and_a_held_version_fails_the_run(stack, tmp_path):
    corpus, out = tmp_path / "corpus", tmp_path / "out"
    write_corpus(corpus, planted(900), n_files=6)
    settings = SMALL | {"models": "lsa", "scheduler": stack.scheduler}
    config = make_config(settings).model_dump(mode="json", exclude_unset=True)

    def night():
        run = stack.start(stack.deployment(), corpus=str(corpus), out=str(out), config=config)
        return stack.end_of(run), stack.artifacts(run)

    assert night()[0]["type"] == "COMPLETED"
    write_corpus(corpus, planted(100, n_themes=5, first_id=900), name="more")
    state, artifacts = night()
    assert state["type"] == "COMPLETED"
    assert "t4w0" in artifacts["changes"]

    before = (out / "current").resolve()
    for file in sorted(corpus.iterdir())[2:]:
        file.unlink()
    state, artifacts = night()
    assert state["type"] == "FAILED"
    assert "documents" in state["message"]
    assert "To accept it: distmodels rollback" in state["message"]
    assert "held back" in artifacts["summary"]
    assert (out / "current").resolve() == before


def test_a_wrong_password_is_named(stack, corpus, tmp_path):
    env = stack.env | {"PREFECT_API_AUTH_STRING": "admin:wrong"}
    output = stack.watch.python(ROOT / "flows/train.py", corpus, tmp_path, env=env).finish(2)
    assert "PREFECT_API_AUTH_STRING" in output
    assert "Traceback" not in output


def test_deploying_with_a_variable_unset_fails_and_changes_nothing(stack):
    before = stack.deployment()["parameters"]
    deploy = ("-m", "prefect", "--no-prompt", "deploy", "--name", "retrain", "--prefect-file")
    env = {key: value for key, value in stack.env.items() if key != "DISTMODELS_SCHEDULER"}
    assert "Validation failed" in stack.watch.python(*deploy, ROOT / "flows/prefect.yaml", env=env).finish(1)
    assert stack.deployment()["parameters"] == before
