"""The pages in Chromium: first picture, slider, reruns, memory, and twenty visitors at once.

python benchmarks/pages.py            # a new, offline workspace
python benchmarks/pages.py DATASET    # only reruns, on a dataset in DEFECT_LAB_HOME
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
from measuring import timed
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser import chromium, first_slider, new_page, samples, settled
from helpers import serving, wait_until

import lab
from lab.jobs.queue import submit
from lab.sharing import owner_secret

PAGES = ("data", "train", "generate", "compare", "classify")
# From the key press until the new image has loaded, timed inside the browser.
REDRAW = """() => { window.redraw = new Promise(done => addEventListener("keydown", () => {
    const began = performance.now();
    document.addEventListener("load", function seen(event) {
        if (!event.target.closest?.(".st-key-samples")) return;
        document.removeEventListener("load", seen, true);
        done(performance.now() - began);
    }, true);
}, {once: true, capture: true})) }"""


def rerun_seconds(address, page, queries):
    """One session that speaks the browser's protocol, so that no renderer shares the cores."""
    times = []
    with connect(
        f"{address.replace('http', 'ws')}/_stcore/stream",
        subprotocols=["streamlit"],
        max_size=None,
        proxy=None,
    ) as socket:
        for query in queries:
            message, began = BackMsg(), time.perf_counter()
            message.rerun_script.page_name, message.rerun_script.query_string = page, query
            socket.send(message.SerializeToString())
            while (reply := ForwardMsg.FromString(socket.recv())).WhichOneof(
                "type"
            ) != "script_finished":
                assert not reply.delta.new_element.HasField("exception")
            times.append(time.perf_counter() - began)
    return times


def reruns(address, query):
    medians = {
        page: statistics.median(rerun_seconds(address, page, [query] * 6)[1:]) for page in PAGES
    }
    return ", ".join(f"{page} {1000 * seconds:.0f}" for page, seconds in medians.items())


def crowd(address, query):
    """The 95th percentile, as twenty visitors redraw the whole page without a pause."""

    def visitor(number):
        values = np.linspace(0.2, 1, 5) if "z1" in query else 100 * number + np.arange(5)
        return [rerun_seconds(address, "generate", [query.format(value)])[0] for value in values]

    with ThreadPoolExecutor(20) as pool:
        return np.quantile(list(pool.map(visitor, range(20))), 0.95)


def demo_benchmarks():
    seconds = {}
    with timed(seconds, "help"):
        subprocess.run([sys.executable, "-m", "lab.cli", "--help"], stdout=subprocess.DEVNULL)
    print(f"--help: {seconds['help']:.2f} s")
    with chromium() as browser:
        began = time.perf_counter()
        with serving() as (address, link):
            page = new_page(browser, link)
            page.locator("[data-testid=stImage] img").first.wait_for()
            print(f"First synthetic defect: {time.perf_counter() - began:.1f} s")
            for name in ("data", "train", "compare", "classify", "generate"):
                settled(page).goto(f"{address}/{name}")
            samples(settled(page)).wait_for()
            times = []
            for _ in range(15):
                page.evaluate(REDRAW)
                first_slider(page).press("ArrowRight")
                times.append(page.evaluate("window.redraw"))
                settled(page).wait_for_timeout(200)
            print(f"Slider redraw: median {statistics.median(times):.0f} ms")
            page.context.close()
            server = next(p for p in psutil.Process().children() if "streamlit" in p.cmdline())
            print(f"Server memory: {server.memory_info().rss / 2**20:.0f} MB")
            print(f"Warm reruns, ms: {reruns(address, '')}")

            for name, query in {"slider": "z1={:.1f}", "seed": "seed={:.0f}"}.items():
                print(f"Twenty visitors, a new {name} each: {crowd(address, query):.2f} s")
            training = {
                "dataset": "simulated-coating",
                "run": "busy",
                "model": "dccvae",
                "minutes": 2,
            }
            job = submit(lab.Workspace(), "", "train", training)
            wait_until(lambda: "Training" in job.status.text)
            print(f"While training, ms: {reruns(address, f'key={owner_secret(lab.Workspace())}')}")
            job.stop()
            wait_until(lambda: not job.is_active)


if sys.argv[1:]:
    with serving() as (address, link):
        query = f"{link.partition('?')[2]}&dataset={quote(sys.argv[1])}"
        print(f"Warm reruns, ms: {reruns(address, query)}")
else:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DEFECT_LAB_HOME": scratch, "HF_HOME": scratch, "HF_HUB_OFFLINE": "1"}
        demo_benchmarks()
