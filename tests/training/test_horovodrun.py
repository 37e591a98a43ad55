"""`trainmark horovodrun` keeps its rendezvous to one address, and its secrets off all command lines."""

import json
import os
import re
import sys

import pytest

from listeners import watching
from project import BIN, finish, private_network

pytestmark = pytest.mark.tensorflow

# A rank that needs no framework. It writes to the rendezvous as Horovod does, and then without the secret.
RANK = """\
import http.client, json, os, time, psutil
host, _, secret = os.environ["HOROVOD_GLOO_RENDEZVOUS_ADDR"].partition("/")
def put(path):
    connection = http.client.HTTPConnection(host)
    connection.request("PUT", path, b"value")
    return connection.getresponse().status
above = " ".join(word for each in psutil.Process().parents() for word in each.cmdline())
shown = [text for text in (secret, os.environ["TRAINMARK_COORDINATOR"]) if text in above]
print("seen", json.dumps([put(f"/{secret}:1/scope/key"), put("/scope/key"), shown]))
time.sleep(1)
"""
# Runs the command on this machine, with none of the caller's variables, as the real one would elsewhere.
SSH = '#!/bin/bash\nexec env -i PATH="$PATH" sh -c "${@: -1}"\n'


def test_ranks_here_and_behind_ssh_get_the_secret_and_nobody_else(project, built_horovod):
    (project / "rank.py").write_text(RANK)
    (project / "ssh").write_text(SSH)
    (project / "ssh").chmod(0o755)
    project.env = {"PATH": f"{project.folder}:{os.environ['PATH']}", "TRAINMARK_COORDINATOR": "a-runs-token"}
    hosts = ["-np", "2", "-H", "localhost:1,127.0.0.2:1", "--network-interfaces", "lo", "--disable-cache"]
    launcher = project.spawn(
        *private_network(), BIN / "trainmark", "horovodrun", *hosts, sys.executable, "rank.py"
    )
    with watching(launcher) as listeners:
        output = finish(launcher, passes=True)
    assert [json.loads(text) for text in re.findall(r"seen (.+)", output)] == [[200, 403, []]] * 2
    assert listeners.keys() == {"127.0.0.1"}
