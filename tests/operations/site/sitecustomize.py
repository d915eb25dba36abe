"""Python loads this into every process that these tests start. It watches the process, and sets off planned faults.

WATCH_FOLDER gets `outside`, any attempt to use an address beyond loopback (which is also stopped), and `written`,
each file that was put in place. A `trap` file there plans one fault: see `Watch.trap`.
"""

import errno
import json
import os
import re
import signal
import sys
import time

FOLDER = os.environ["WATCH_FOLDER"]
LOOPBACK = (None, "127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost")
n_matches = 0


def note(name, line):
    with open(f"{FOLDER}/{name}", "a") as file:
        file.write(f"{line}\n")


def spring_trap(path):
    global n_matches
    try:
        with open(f"{FOLDER}/trap") as file:
            trap = json.load(file)
        n_matches += bool(re.search(trap["pattern"], path))
        if n_matches < trap["nth"]:
            return
        n_matches = 0
        os.remove(f"{FOLDER}/trap")  # of several processes, one succeeds
    except FileNotFoundError:
        return
    note("sprung", os.getpid())
    if trap["action"] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif trap["action"] == "pause":
        while os.path.exists(f"{FOLDER}/sprung"):
            time.sleep(0.05)
    else:
        number = getattr(errno, trap["action"])
        raise OSError(number, os.strerror(number))


def watch(event, args):
    if event == "os.rename":
        spring_trap(os.fsdecode(args[1]))
        note("written", os.fsdecode(args[1]))
    elif event in ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"):
        address = args if event == "socket.getaddrinfo" else args[1]
        if isinstance(address, tuple) and address[0] not in LOOPBACK:
            note("outside", f"{event} {address} {sys.argv}")
            raise OSError(errno.ENETUNREACH, "The tests stay on loopback")


sys.addaudithook(watch)
