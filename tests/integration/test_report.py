"""The files of `hoist run`: the report as a browser shows it, the trace and the metrics."""

import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from browser import Browser

SLOW_LINK = ("--device", "sim", "--memory", "6MiB", "--set", "backends.sim.bandwidth=40MB/s")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def slow_run(hoist, layers_file, tmp_path_factory):
    """Its result, and the folder with its files."""
    folder = tmp_path_factory.mktemp("slow-run")
    files = ("--report", "run.html", "--trace", "trace.json", "--metrics", "run.prom")
    return hoist.json(
        "run", layers_file, *SLOW_LINK, "--compute-ms", 24, *files, cwd=folder
    ), folder


def lane(section, name):
    """The first row of that name, in JavaScript."""
    rows = f"[...document.querySelectorAll('{section} .row')]"
    return f"{rows}.find(row => row.firstChild.textContent == {json.dumps(name)})"


def boxes(browser, section, name, colour):
    """The tip of each box in a lane, and the part of the lane's area that it fills on screen."""
    return browser.evaluate(f"""{{
        const frame = {lane(section, name)}.querySelector('svg.{colour}');
        const whole = frame.getBoundingClientRect();
        [...frame.children].map(box => {{
            const {{width, top}} = box.getBoundingClientRect();
            return [box.textContent, width / whole.width * (whole.bottom - top) / whole.height];
        }})
    }}""")


def test_one_run_gives_a_verdict_a_trace_and_metrics_that_agree(slow_run):
    result, folder = slow_run
    [verdict] = result["verdicts"]
    assert (verdict["device"], verdict["bound_by"]) == ("sim:0", "link")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "compute" for event in events) == 3 * 12
    leases = re.search(
        r"^hoist_model_leases_total{.*} (\d+)$", (folder / "run.prom").read_text(), re.M
    )
    assert int(leases[1]) == 3 * 12


@pytest.mark.release_only
def test_the_verdict_comes_first_and_the_charts_show_the_run(browser, slow_run):
    result, folder = slow_run
    browser.open(folder / "run.html")
    [[headline, bottom]] = browser.each(
        ".verdict", "[e.querySelector('h2').innerText, e.getBoundingClientRect().bottom]"
    )
    assert headline == "sim:0 (simulated) is bound by the link"
    assert bottom < 400
    assert browser.each(".verdict ol li", "e.innerText") == result["verdicts"][0]["advice"]

    computing = boxes(browser, "#pass", "Computing", "compute")
    assert [tip.partition(":")[0] for tip, _ in computing] == [f"h.{i}" for i in range(12)]
    waiting = boxes(browser, "#pass", "Waiting for the link", "link")
    assert sum(area for _, area in waiting) > sum(area for _, area in computing) > 0
    assert len(boxes(browser, "#run", "Computing", "compute")) == 3 * 12
    assert boxes(browser, "#run", "Copying", "copy")

    memory = browser.evaluate(f"{lane('#run', 'sim:0, reserved')}.lastChild.textContent")
    assert memory == f"{result['peak_bytes'] / (1 << 20):.1f} MiBof 6.0 MiB"
    resident = sum(area for _, area in boxes(browser, ".residents", "Groups, in order", "resident"))
    assert resident == pytest.approx(result["resident_bytes"] / result["model_bytes"], abs=0.02)


@pytest.mark.release_only
def test_the_page_fetches_nothing_and_fits_a_phone(browser, slow_run):
    page = slow_run[1] / "run.html"
    browser.open(page, width=380)
    requests = [sent["request"]["url"] for sent in browser.heard("Network.requestWillBeSent")]
    assert requests == [page.as_uri()]
    assert browser.heard("Log.entryAdded") == []
    assert browser.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.release_only
def test_names_stay_text(hoist, browser, tmp_path):
    names = ["</title></svg><b id=x>", "\"'><i id=x>&amp;{}", "層\x1b", "long" * 5000]
    model = tmp_path / "<b id=x>&lt;.safetensors"
    save_file({f"{name}.0.weight": np.ones(4096, np.float32) for name in names}, model)
    hoist("run", model, "--device", "sim", "--compute-ms", 8, "--report", tmp_path / "run.html")
    browser.open(tmp_path / "run.html")
    assert browser.each("#x, script", "e.outerHTML") == []
    assert browser.each("h1", "e.textContent") == [str(model)]
    shown = {
        label.removesuffix(".0") for label in browser.each("#pass .lane span", "e.textContent")
    }
    assert {names[0], names[1], "層\\x1b"} <= shown
    assert (tmp_path / "run.html").stat().st_size < 100_000


@pytest.mark.release_only
def test_a_long_run_of_many_groups_makes_a_small_page(hoist, browser, tmp_path):
    model, page = tmp_path / "model.safetensors", tmp_path / "run.html"
    save_file({f"h.{i}.weight": np.ones(256, np.float32) for i in range(400)}, model)
    flags = ("--device", "sim", "--passes", 8, "--compute-ms", 10, "--set", "trace.memory=256KiB")
    hoist("run", model, *flags, "--report", page)
    assert page.stat().st_size < 200_000
    browser.open(page)
    assert "raise trace.memory" in browser.each(".caveat", "e.innerText")[0]
    assert boxes(browser, "#run", "Computing", "compute")[0][1] > 0


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--report", "gone/run.html", "there is no folder"),
        ("--trace", ".", "it is a folder"),
        ("--metrics", "", "the name is empty"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_first(hoist, tmp_path, flag, name, cause):
    message = hoist.error("run", "no-model", flag, name, cwd=tmp_path)
    assert f"{flag}: " in message
    assert cause in message


def test_no_file_replaces_an_input_or_another_output(hoist, layers_file, tmp_path):
    (tmp_path / "link").symlink_to(layers_file)
    (tmp_path / "deploy.toml").touch()
    start = ("run", layers_file, "--device", "cpu", "--config", "deploy.toml", "--report")
    for name in ("link", "deploy.toml"):
        assert "this run reads that file" in hoist.error(*start, name, cwd=tmp_path)
    assert "two flags" in hoist.error(*start, "out", "--trace", "./out", cwd=tmp_path)


def test_a_report_replaces_the_old_one_only_if_the_run_succeeds(hoist, layers_file, tmp_path):
    page, link = tmp_path / "run.html", tmp_path / "latest.html"
    page.write_text("the old report")
    link.symlink_to(page)
    start = ("run", layers_file, "--device", "cpu", "--report", link)
    hoist.error(*start, "--memory", "1KiB")
    assert page.read_text() == "the old report"
    assert re.search("^Verdict +cpu:0 is bound by ", hoist(*start).stdout, re.M)
    assert "give --compute-ms" in page.read_text()
    assert sorted(tmp_path.iterdir()) == [link, page]


def test_a_flag_is_not_taken_for_the_name_of_a_file(hoist, layers_file, tmp_path):
    message = hoist.error("run", layers_file, "--report", "--json", cwd=tmp_path)
    assert "--report: its FILE is missing before --json" in message
    assert list(tmp_path.iterdir()) == []


def test_the_text_and_the_json_have_the_caveats_of_the_page(hoist, layers_file, tmp_path):
    start = ("run", layers_file, "--device", "cpu", "--trace", tmp_path / "trace.json")
    assert re.search("^Note +No time was spent on kernels", hoist(*start).stdout, re.M)
    assert "give --compute-ms" in hoist.json(*start)["caveats"][0]


def test_reading_back_stays_out_of_the_trace(hoist, layers, layers_file, tmp_path):
    trace = tmp_path / "trace.json"
    flags = ("--device", "sim", "--passes", 2, "--verify", "--trace", trace)
    assert len(hoist.json("run", layers_file, *flags)["tensors"]) == len(layers)
    events = json.loads(trace.read_text())["traceEvents"]
    assert sum(event.get("cat") == "compute" for event in events) == 2 * 12
    assert sum(event["args"]["bytes"] for event in events if event.get("cat") == "copy") == 12 << 20


def test_trace_file_replaces_only_a_trace_and_only_with_work(hoist, layers_file, tmp_path):
    file = tmp_path / "file"
    setting = ("--set", f"trace.file={file}")
    run = ("run", layers_file, "--device", "cpu", *setting)
    shutil.copy(layers_file, file)
    assert "is not a trace" in hoist.error(*run)
    assert file.read_bytes() == layers_file.read_bytes()

    file.unlink()
    for passes in (1, 2):
        hoist(*run, "--passes", passes)
        hoist("devices", *setting)
        events = json.loads(file.read_text())["traceEvents"]
        assert sum(event.get("cat") == "compute" for event in events) == passes * 12
