"""Locations and the lock."""

import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from distmodels.errors import DistmodelsError, UserError
from distmodels.storage.location import Location, refuse_credentials
from distmodels.storage.lock import Lock
from tests.operations.processes import wait_until


@pytest.fixture(params=["disk", "memory"])
def folder(request, tmp_path):
    folder = Location.of(tmp_path if request.param == "disk" else f"memory:///{uuid.uuid4().hex}")
    yield folder
    folder.remove()


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:hunter2@bucket/corpus",
        "s3://id:hun/ter2+hunter2@bucket",
        "simplecache::sftp://me:hunter2@host/corpus",
        "https://host/part.parquet?X-Amz-Date=1&X-Amz-Signature=hunter2",
        "https://host/part.parquet?X-AMZ-SIGNATURE=hunter2",
        "abfs://container/corpus?sv=1&sig=hunter2",
    ],
)
def test_a_url_with_a_secret_is_refused_without_repeating_it(url):
    for refuse in (Location.of, lambda url: refuse_credentials({"cache": {"dirs": [url]}})):
        with pytest.raises(UserError, match="credentials") as raised:
            refuse(url)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["abfs://container@account/x", "s3://bucket/part-?/key=1/x", "hdfs://host:8020/user=a@b", "/data/a:b@c"]
)
def test_other_urls_are_taken(url):
    assert Location.of(url).url == url


def test_a_file_appears_whole_or_not_at_all(folder):
    file = folder / "a/b.bin"
    file.write_bytes(b"old")
    with pytest.raises(KeyError), file.writing() as output:
        output.write(b"new")
        assert (file.read_bytes(), folder.files()) == (b"old", ["a/b.bin"])
        raise KeyError
    assert file.read_bytes() == b"old"
    assert file.parent.children() == [file]
    with pytest.raises(FileExistsError):
        file.create(b"new")
    file.copy_to(folder / "c/d.bin")
    assert (folder / "c/d.bin").read_bytes(1, 3) == b"ld"


def test_a_name_is_never_a_pattern_or_a_chain(folder):
    for name in ("d1/a", "d[1]/a", "d[1]/deep/b", "e::f"):
        (folder / name).create(b"x")
    assert (folder / "e::f").read_bytes() == b"x"
    (folder / "d[1]").remove()
    (folder / "*").remove()
    assert [child.name for child in folder.children()] == ["d1", "e::f"]
    assert folder.files() == ["d1/a", "e::f"]


def test_what_a_killed_writer_left_is_removed(tmp_path):
    folder = Location.of(tmp_path)
    (folder / "a/.notes.tmp").write_bytes(b"")
    abandoned = (folder / "a/b.parquet").writing()
    abandoned.__enter__()
    assert len((folder / "a").children()) == 2
    folder.remove_unfinished()
    assert [child.name for child in (folder / "a").children()] == [".notes.tmp"]


def lease_from_afar(folder, seconds_left):
    lease = {"space": "elsewhere", "pid": 1, "started": 0, "token": "", "expires": time.time() + seconds_left}
    (folder / ".lock/00000007").write_bytes(json.dumps(lease).encode())


def test_a_holder_on_another_machine_blocks_until_its_lease_lapses(folder):
    lease_from_afar(folder, 1000)
    with pytest.raises(UserError, match="process 1 on elsewhere"), Lock(folder):
        pass
    lease_from_afar(folder, -1)
    with Lock(folder) as lock:
        lock.check()
    assert not (folder / ".lock").children()


def test_a_living_holder_renews_its_lease(folder):
    with Lock(folder, lease_seconds=0.3):
        (lease,) = [file for file in (folder / ".lock").children() if file.name.isdigit()]
        first = lease.read_json()["expires"]
        wait_until(lambda: lease.read_json()["expires"] > first, "a renewal")


def test_a_holder_that_was_replaced_cannot_publish_or_release(folder):
    stalled = Lock(folder).__enter__()
    (folder / ".lock").remove()  # as after another run took over and finished
    with Lock(folder) as successor:
        with pytest.raises(DistmodelsError, match="took over"):
            stalled.check()
        stalled.__exit__()
        successor.check()


def test_a_contender_that_gives_way_does_not_keep_the_holder_from_releasing(folder):
    with Lock(folder):
        lease_from_afar(folder, 1000)
    assert [lease.name for lease in (folder / ".lock").children()] == ["00000007"]


def test_contenders_never_hold_the_lock_together(tmp_path):
    inside, n_held = threading.Lock(), []

    def contend(_):
        for _ in range(300):
            with suppress(UserError), Lock(Location.of(tmp_path)):
                n_held.append(is_alone := inside.acquire(blocking=False))
                time.sleep(0.001)
                if is_alone:
                    inside.release()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(4)))
    assert set(n_held) == {True}
    assert not list(tmp_path.glob(".lock/*"))
