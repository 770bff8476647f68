"""What test_serving_at_scale.py checks, run under two_nodes.sh. Each part writes what it saw to a JSON file."""

import asyncio
import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import pyarrow.dataset as ds
import s3fs

from pagefork import Client, Document
from tests.support.samples import WORDS, run, strip_pdf, wait_until, words_of

FILES, REQUESTS = (2000, 1000) if os.environ.get("PAGEFORK_FULL_SCALE") else (600, 150)
QUEUE = 8
URLS, KEY = ("http://10.9.0.1:8000", "http://10.9.0.2:8000"), "key"
PDFS = {word: strip_pdf(word) for word in WORDS}


def batch(s3):
    """A manifest into shards on S3: killed once, and run again, when it loses a replica."""
    Path("in").mkdir()
    for number in range(FILES):
        Path(f"in/{number}.pdf").write_bytes(PDFS[WORDS[number % 3]] if number % 500 else b"")
    Path("manifest").write_text("".join(f"in/{number}.pdf\n" for number in range(FILES)))
    command = ["pagefork", "parse", "--manifest", "manifest", "-o", "s3://test/out", "--model", "s3://test/model"]

    def shards():
        return len(s3.glob("test/out/documents/*"))

    with subprocess.Popen(command) as first:
        wait_until(lambda: shards() >= 2 or first.poll() is not None, 300)
        first.kill()
    kept, memory, nodes, killed = shards(), {}, set(), []
    with Path("batch.log").open("w") as log, psutil.Popen(command, stdout=log) as second:
        while second.poll() is None:
            with suppress(psutil.Error):
                memory.setdefault(shards(), second.memory_info().rss)
            with suppress(OSError):
                nodes |= nodes_reading()
            if shards() > kept + 2 and not killed:
                killed = [
                    p for p in psutil.process_iter(["cmdline"]) if "ray::LocalModel" in "".join(p.info["cmdline"] or ())
                ][:1]
                for replica in killed:
                    replica.kill()
            time.sleep(0.5)
    rows = {
        name: ds.dataset(f"test/out/{name}", filesystem=s3).to_table().to_pylist() for name in ("documents", "failed")
    }
    return {
        "counts": list(
            map(int, re.findall(r"(\d+) [a-z]", Path("batch.log").read_text().splitlines()[-1].replace(",", "")))
        ),
        "documents": [(int(Path(row["source"]).stem), row["markdown"]) for row in rows["documents"]],
        "failed": [(int(Path(row["source"]).stem), row["reason"]) for row in rows["failed"]],
        "memory": [rss for count, rss in memory.items() if count > kept and rss],
        "nodes": len(nodes),
        "killed_replicas": len(killed),
    }


def processes(name):
    return [p for p in psutil.process_iter(["cmdline"]) if f"pagefork:{name}" in " ".join(p.info["cmdline"] or ())]


def memory():
    own = processes("gateway") + processes("analyser") + processes("model")
    return {p.pid: p.memory_info().rss - p.memory_info().shared for p in own}


async def load(count, kill_at=None):
    """Four times as many clients as the queue holds. One in ten sends a bad file, and one in ten leaves early."""
    numbers, endings, refusals = iter(range(count)), [], []

    async def send(http, number):
        word, kind = WORDS[number % 3], {3: "bad", 7: "dropped"}.get(number % 10, "good")
        data = {"bad": PDFS[word][:200], "dropped": long, "good": PDFS[word]}[kind]
        while True:
            request = {"files": {"file": ("page.pdf", data)}, "data": {"stream": kind == "dropped"}}
            async with http.stream("POST", f"{URLS[number % 2]}/v1/parse", **request) as response:
                if response.status_code not in (429, 503):
                    if kind == "dropped":
                        return kind, response.status_code, True
                    body = await response.aread()
                    is_right = (
                        words_of(Document.from_json(body)) == [word] if response.is_success else b"cut off" in body
                    )
                    return kind, response.status_code, is_right
            refusals.append(int(response.headers["retry-after"]))
            await asyncio.sleep(random.uniform(0.2, 0.8))

    async def client():
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, timeout=200, verify=False) as http:
            for number in numbers:
                if number == kill_at:
                    processes("model")[0].kill()
                if kill_at and number == 2 * kill_at:
                    processes("analyser")[0].kill()
                endings.append(await send(http, number))

    long = strip_pdf(*WORDS * 100)
    await asyncio.gather(*(client() for _ in range(4 * QUEUE)))
    return endings, len(refusals)


def metric(name):
    text = httpx.get(f"{URLS[0]}/metrics", headers={"Authorization": f"Bearer {KEY}"}).text
    return list(map(float, re.findall(rf"^{name}\S* (\S+)$", text, re.MULTILINE)))


def nodes_at_work():
    """How many nodes have analysed pages, and how many have decoded any."""
    return [len(metric(f"pagefork_{name}_pages_total")) for name in ("analysed", "node")]


def answers(url):
    with suppress(httpx.ConnectError):
        return httpx.get(f"{url}/health").is_success
    return False


def service():
    command = ["pagefork", "serve", "--model", "s3://test/model", "--replicas", "1:2", "--queue", QUEUE]
    run(*command, "--host", "0.0.0.0", env={"PAGEFORK_API_KEY": KEY})
    seen = {"without_key": run(*command, check=False).stdout, "replicas_at_first": len(processes("model"))}

    # One long file is reason enough for a second replica, and is spread over both.
    Path("long.pdf").write_bytes(strip_pdf(*WORDS * 3000))
    with closing(Client(URLS[0], api_key=KEY).stream("long.pdf")) as events:
        any(number % 50 == 0 and nodes_at_work() == [2, 2] for number, _ in enumerate(events))
    seen["nodes"] = nodes_at_work()
    wait_until(lambda: answers(URLS[1]))  # Ray Serve listens on a worker node only once that node has a replica.

    # A new analyser grows by about 20 MB before it levels off, so growth is counted from the end of a whole load.
    asyncio.run(load(REQUESTS))
    wait_until(lambda: metric("pagefork_open_requests") == [0])
    before, pages = memory(), sum(metric("pagefork_node_pages_total"))
    seen["endings"], seen["refusals"] = asyncio.run(load(REQUESTS, kill_at=REQUESTS // 4))
    wait_until(lambda: metric("pagefork_open_requests") == [0] and len(processes("model")) == 2)
    seen["pages"] = sum(metric("pagefork_node_pages_total")) - pages
    seen["growth"] = [after - before[pid] for pid, after in memory().items() if pid in before]
    seen["uploads_left"] = [str(path) for path in Path().glob("10.9.0.?/pagefork-upload-*")]
    run("pagefork", "serve", "--stop")
    wait_until(lambda: not memory())
    return seen


def nodes_reading():
    """The network namespaces that have a reader of files."""
    readers = [p for p in psutil.process_iter(["cmdline"]) if "pagefork.serving.reader" in (p.info["cmdline"] or ())]
    return {Path(f"/proc/{p.pid}/ns/net").readlink() for p in readers}


if __name__ == "__main__":
    store = s3fs.S3FileSystem(use_listings_cache=False)
    store.mkdir("test")
    store.put(sys.argv[1], "test/model", recursive=True)
    Path("batch.json").write_text(json.dumps(batch(store)))
    Path("service.json").write_text(json.dumps(service()))
