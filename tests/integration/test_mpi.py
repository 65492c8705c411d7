"""The MPI component under mpirun. The programs are in tests/mpi."""

import re

import pytest

from mpirun import LOOPBACK, SHARED_MEMORY, mpirun, require_mpi


@pytest.fixture(autouse=True)
def _mpi(build_dir):
    require_mpi(build_dir)


@pytest.fixture
def mishap(build_dir):
    def run(first, second=None):
        program = build_dir / "bin/hoist-mpi-mishap"
        result = mpirun([program, first], [program, second or first])
        assert result.returncode != 0
        return result

    return run


@pytest.mark.parametrize(
    ("transport", "tests"),
    [(SHARED_MEMORY, "*"), (LOOPBACK, "*Ring*:*Throws*:*MidRun*")],
    ids=["shared memory", "loopback"],
)
def test_jobs_of_an_application_that_initialises_mpi(build_dir, transport, tests):
    command = [build_dir / "bin/hoist-mpi-tests", "--gtest_color=no", f"--gtest_filter={tests}"]
    result = mpirun(command, command, command, transport=transport)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(re.findall(r"PASSED  \] [1-9]", result.stdout)) == 3


def test_one_rank_with_too_low_a_thread_level_is_named(mishap):
    assert "caught: rank 1: MPI gives MPI_THREAD_FUNNELED" in mishap("none", "funneled").stderr


def test_a_rank_that_never_notices_a_failure_is_ended_with_its_message(mishap):
    assert "hoist: error: rank 1: no luck" in mishap("stuck").stderr


def test_a_rank_that_is_killed_ends_the_job(mishap):
    result = mishap("killed")
    assert re.search(r"rank 1 .*signal 9", result.stderr + result.stdout, re.DOTALL)


def test_a_second_job_is_refused_once_hoist_has_finalised_mpi(mishap):
    result = mishap("twice")
    assert "met 2 ranks" in result.stdout
    assert "MPI has been finalised" in result.stderr
