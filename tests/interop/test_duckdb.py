"""The queries in docs/fleet.md, in the real DuckDB."""

import re
import subprocess

from conftest import ROOT
from nats_cluster import Cluster


def test_the_documented_queries_answer_over_mirrors(scratch):
    url = Cluster(scratch).url
    for host in ["hosts/a", "hosts/b"]:
        for command, code in [(["true"], 0), (["false"], 1), (["wipe"], 126)]:
            scratch.callseal("run", "--ledger", host, "--", *command, code=code)
    scratch.callseal("run", "--ledger", "hosts/a", "--", "sh", "-c", "kill -9 $PPID", code=-9)
    scratch.callseal("ship", "hosts", "--to", url, "--once")
    scratch.callseal("collect", "--from", url, "--into", "mirrors", "--once")
    queries = re.search(r"```sql\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.DOTALL)[1]
    duckdb = [ROOT / "target/interop/duckdb/bin/duckdb", "-csv", "-bail"]
    rows = subprocess.run(duckdb, input=queries, cwd=scratch.root, env=scratch.env, text=True, capture_output=True)
    assert re.search(r",no-wipe,2\n.*\nfalse,2,2,.*host,seq,tool\n[^\n]*,sh\n$", rows.stdout, re.DOTALL), rows
