"""`versions`, `rollback`, `prune`, and how much a nightly run keeps."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import distmodels
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from tests.corpora import planted, write_corpus


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def night(tmp_path, out):
    def run(number, **options):
        corpus = write_corpus(tmp_path / "corpus", planted(n_docs=300, seed=number))
        settings = {"models": "lsa", "lsa.dim": 4, "report.enabled": False}
        return distmodels.train(corpus, out, settings, **options).version

    return run


def listed(out):
    return {row["version"]: row["status"] for row in distmodels.versions(out)}


def test_rollback_steps_back_and_the_same_run_does_not_undo_it(night, out):
    first, second, third = map(night, range(3))
    assert distmodels.rollback(out) == second
    assert (out / "current").resolve().name == distmodels.open(out).version == second
    with pytest.raises(distmodels.HeldBackError, match=f"{third} is held back.*rolled back"):
        night(2)
    assert distmodels.rollback(out) == first
    assert listed(out) == {first: "current", second: "rolled back", third: "rolled back"}
    with pytest.raises(distmodels.UserError, match="no version before"):
        distmodels.rollback(out)
    assert distmodels.open(out, night(3)).manifest["parent"] == first


def test_a_rolled_back_version_stays_rejected_after_later_nights(night, out):
    first, second, third = map(night, range(3))
    distmodels.rollback(out)
    fourth, fifth = night(3), night(4)
    assert listed(out)[third] == "rolled back"
    distmodels.rollback(out)
    shutil.rmtree(out / "versions" / second)
    assert distmodels.rollback(out) == first
    assert distmodels.rollback(out, third) == third
    assert listed(out) == {first: "earlier", third: "current", fourth: "rolled back", fifth: "rolled back"}


def test_a_run_clears_its_own_leftovers_and_no_other_files(night, out):
    night(0)
    mine = [out / name for name in ("ledger/held-out-notes.txt", "cache/pieces/notes.txt")]
    half_written = [out / folder / ".file.0123abcd.tmp" for folder in ("", "ledger", "cache/pieces")]
    for path in mine + half_written:
        path.write_text("text")
    night(1)
    assert [path for path in mine + half_written if path.exists()] == mine


def test_rollback_refuses_a_version_that_is_unknown_or_incomplete(night, out):
    first, second = night(0), night(1)
    with pytest.raises(distmodels.UserError, match=f"It has: {first}, {second}"):
        distmodels.rollback(out, "../..")
    (out / "versions" / first / "lsa/words.parquet").unlink()
    with pytest.raises(distmodels.UserError, match=r"has lost lsa/words\.parquet"):
        distmodels.rollback(out)


def test_rollback_repairs_a_damaged_pointer(night, out):
    version = night(0)
    (out / "current.json").write_text("{")
    with pytest.raises(distmodels.UserError, match="Delete it"):
        distmodels.open(out)
    (out / "current.json").unlink()
    assert distmodels.rollback(out, version) == distmodels.open(out).version


def test_prune_spares_the_current_replaced_pinned_and_foreign(night, out, command):
    versions = list(map(night, range(5)))
    assert "pinned" in command("versions", out, "--pin", versions[0]).stdout
    notes = [out / "versions" / versions[1] / "lsa/notes.txt", out / "versions/mine/notes.txt"]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    assert distmodels.prune(out, keep=0, dry_run=True) == versions[1:3] and len(listed(out)) == 5
    assert command("prune", out, "--keep", "0").stdout.split()[1::2] == versions[1:3]
    assert list(listed(out)) == [versions[0], *versions[3:]]
    assert not (out / "versions" / versions[2]).exists()
    night(5)
    assert [path for path in (out / "versions" / versions[1]).rglob("*") if path.is_file()] == notes[:1]
    assert notes[1].read_text() == "mine"
    distmodels.pin(out, versions[0], False)
    assert versions[0] in distmodels.prune(out, keep=0)


def test_nightly_runs_keep_a_bounded_number_of_files(night, out):
    counts = []
    for number in range(7):
        night(number, publish={"keep_versions": 2})
        counts.append(sum(1 for _ in Path(out).rglob("*")))
    assert len(listed(out)) == 2
    assert max(counts[3:]) <= counts[2]


def test_nothing_is_changed_while_a_run_holds_the_lock(night, out):
    night(0), night(1)
    with Lock(Location.of(out)):
        for change in (distmodels.rollback, distmodels.prune):
            with pytest.raises(distmodels.UserError, match="Another run"):
                change(out)


def test_a_folder_without_versions_is_left_alone(tmp_path):
    with pytest.raises(distmodels.UserError, match="holds no version"):
        distmodels.prune(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    ["manifest.json", "vocabulary.parquet", "lsa/words.parquet", "lsa/state/model.json", "lsa/state/positions.npy"],
)
def test_a_damaged_published_file_is_named(night, out, name):
    path = out / "versions" / night(0) / name
    path.write_bytes(path.read_bytes()[:90])
    with pytest.raises(distmodels.UserError, match=f"{name} is missing or damaged"):
        distmodels.open(out)["lsa"].most_similar("t0w0")


def test_a_corrupt_page_is_named(night, out):
    path = out / "versions" / night(0) / "lsa/words.parquet"
    path.write_bytes(b"PAR1" + b"\xff" * 3000 + path.read_bytes()[3004:])
    with pytest.raises(distmodels.UserError, match=r"words\.parquet is missing or damaged"):
        distmodels.open(out)["lsa"].most_similar("t0w0")


@pytest.mark.parametrize("name", ["terms.parquet", "holds.json", "pins.json", "free_ids.json"])
def test_a_damaged_ledger_is_named(night, out, name):
    night(0)
    (out / "ledger" / name).write_text("{")
    with pytest.raises(distmodels.UserError, match=f"{name} is damaged.*Restore it"):
        night(1)


def test_topic_ids_are_not_given_out_without_their_ledger(night, out):
    night(0, models="lda")
    (out / "ledger/free_ids.json").unlink()
    with pytest.raises(distmodels.UserError, match=r"free_ids\.json is missing"):
        night(1, models="lda")


def test_damaged_notes_of_earlier_runs_stop_no_run(night, out):
    first = night(0)
    for name in ("seen", "unfinished", "removing"):
        (out / f"ledger/{name}.json").write_text("{")
    assert [first, night(1)] == list(listed(out))


def test_old_versions_that_were_damaged_or_deleted_stop_no_run(night, out):
    damaged, deleted, _ = map(night, range(3))
    (out / "versions" / damaged / "manifest.json").write_text("{")
    shutil.rmtree(out / "versions" / deleted)
    for number in range(3, 6):
        night(number, publish={"keep_versions": 1})
    assert len(listed(out)) == 2 and not list(out.glob(f"ledger/*{deleted}*"))
    shutil.rmtree(out / "versions")
    with pytest.raises(distmodels.UserError, match=r"delete the output's current\.json"):
        night(6)
    (out / "current.json").unlink()
    assert [night(6)] == list(listed(out))


def test_nights_that_fail_leave_one_copy_in_the_cache(night, out):
    counts = set()
    for number in range(3):
        with pytest.raises(distmodels.DistmodelsError, match="diverged"):
            night(number, models="lsa,swivel", swivel={"learning_rate": 1e30})
        counts.add(len(list(out.glob("cache/*"))) + len(list(out.glob("cache/pieces/*"))))
    assert len(counts) == 1


def test_prune_works_on_a_full_disk(night, out, tmp_path):
    versions, disk = list(map(night, range(3))), tmp_path / "disk"
    disk.mkdir()
    private, mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"], f"mount -t tmpfs -o size=9m tmpfs {disk}"
    if not shutil.which("unshare") or subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")
    prune = f"{sys.executable} -m distmodels prune {disk}/out --keep 0"
    script = f"{mount} && cp -a {out} {disk}/out; cat /dev/zero > {disk}/filler; {prune}"
    assert subprocess.run([*private, script], capture_output=True, text=True).stdout == f"Removed {versions[0]}\n"
