"""`hoist route`, and the cache of link costs behind it."""

import pytest

SIMS = ("--set", "backends.sim.devices=2", "--set", "backends.sim.bandwidth=100MB/s")


@pytest.fixture(scope="module")
def route(hoist, tmp_path_factory):
    shared = tmp_path_factory.mktemp("cache")

    def ask(line, cache=shared, run=hoist.json, **env):
        return run("route", *SIMS, *line.split(), env={"XDG_CACHE_HOME": str(cache)} | env)

    return ask


@pytest.mark.parametrize(
    ("line", "strategy", "legs"),
    [
        ("sim sim:0", "none", []),
        ("host cpu", "direct", ["copy on the host"]),
        ("pinned sim", "direct", ["host to sim:0"]),
        ("cpu sim", "staged", ["copy on the host", "host to sim:0"]),
        ("file sim", "staged", ["read the file", "host to sim:0"]),
        ("sim file", "staged", ["sim:0 to host", "write the file"]),
        ("sim:0 sim:1", "staged", ["sim:0 to host", "host to sim:1"]),
        ("sim:0 sim:1 --set backends.sim.peer=on", "peer", ["sim:0 to sim:1"]),
        (
            # A link so slow that it costs more than converting, even under a sanitizer.
            "pinned sim --from-dtype f16 --to-dtype f32 --set backends.sim.bandwidth=4MB/s",
            "direct",
            ["host to sim:0", "convert on sim:0"],
        ),
    ],
)
def test_names_the_route_and_makes_the_copy(route, tmp_path, line, strategy, legs):
    report = route(f"{line} --size 1MiB --measure", TMPDIR=str(tmp_path))
    assert report["strategy"] == strategy
    assert [leg["name"] for leg in report["legs"]] == legs
    assert report["reason"]
    assert (report["predicted_seconds"] > 0) == (report["measured_seconds"] > 0) == bool(legs)
    assert list(tmp_path.iterdir()) == []


def test_says_that_a_peer_link_is_corrupt(route, hoist):
    result = route("sim:0 sim:1 --size 1GiB --set backends.sim.peer=corrupt", run=hoist)
    assert "staged" in result.stdout
    assert "failed its test" in result.stdout
    assert "wrong bytes" in result.stderr


def test_costs_are_cached_for_these_options_in_a_file_that_may_be_damaged(route, tmp_path):
    def predicted(more=""):
        return route(f"pinned sim --size 1GB {more}", cache=tmp_path)["predicted_seconds"]

    file = tmp_path / "hoist" / "links"
    predicted("--set transfers.cache=false")
    assert not file.exists()
    predicted()
    whole = file.read_bytes()
    assert whole.startswith(b"hoist-links 1 ")
    assert predicted() == predicted()
    assert predicted("--set backends.sim.bandwidth=1MB/s") > 500
    for damage in (whole[:-3], b"\xff\x00" * 50, whole.replace(b"links 1", b"links 9")):
        file.write_bytes(damage)
        assert 5 < predicted() < 500
        assert file.read_bytes() != damage


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sim --size 1", "TO is required"),
        ("sim cpu", "--size is required"),
        ("sim cpu --size lots", '"lots" is not a size'),
        ("sim sim:7 --size 1", "sim:7"),
        ("sim cpu --size 3 --from-dtype f16", "whole number of f16"),
        ("sim cpu --size 4 --from-dtype f16 --to-dtype i8", "cannot convert f16 to i8"),
        ("sim:0 sim:1 --size 1TiB --measure", "lower --size"),
    ],
)
def test_bad_usage(route, hoist, line, cause):
    assert cause in route(line, run=hoist.error)
