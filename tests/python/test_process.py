"""Imports, Ctrl-C, forks and the end of the interpreter, each in a process of its own."""

import contextlib
import signal
import subprocess
import sys
import textwrap

import pytest

from programs import run_program


def test_importing_hoist_needs_no_other_package_and_starts_no_thread():
    program = """
        import os, sys
        import hoist
        print(len(os.listdir("/proc/self/task")), {"numpy", "torch"} & set(sys.modules))
    """
    assert run_program(program) == "1 set()\n"


INTERRUPTED = """
    import os, signal, sys, threading
    import hoist

    signal.signal(signal.SIGINT, signal.default_int_handler)
    runtime = hoist.Runtime({{"backends.sim.devices": 1}})
    model = runtime.load(sys.argv[1], "sim", memory="1MiB")
    stream, gate, is_held = model.device.stream(), threading.Event(), threading.Event()

    def hold():
        with model.lease(0):
            is_held.set()
            gate.wait()

    threading.Thread(target=hold).start()
    is_held.wait()
    blocked = runtime.submit(gate.wait)
    stream.run(gate.wait)
    try:
        # With so long an interval, the timer's thread gets the GIL only if the wait lets it go.
        sys.setswitchinterval(1000)
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        {wait}
    except KeyboardInterrupt:
        gate.set()
        print(model.lease(1)["bias"].name)
"""


@pytest.mark.parametrize(
    "wait",
    [
        "blocked.wait()",
        "stream.synchronize()",
        "runtime.synchronize(['sim'])",
        "model.lease(1)",
        "model.try_lease(1, timeout=1000)",
    ],
)
def test_ctrl_c_ends_a_wait_and_all_goes_on_working(wait, layers_file):
    assert run_program(INTERRUPTED.format(wait=wait), layers_file) == "h.1.bias\n"


@pytest.mark.parametrize("block", ["with runtime", "if runtime"])
def test_further_ctrl_cs_end_a_program_whose_device_hangs(block, layers_file):
    program = f"""
        import signal, sys
        import hoist

        signal.signal(signal.SIGINT, signal.default_int_handler)
        hangs = {{"backends.sim.fail_at": "transfer:1", "backends.sim.fail_with": "hang"}}
        runtime = hoist.Runtime(hangs)
        {block}:
            model = runtime.load(sys.argv[1], "sim")
            model.lease(0).release()
            print(flush=True)
            model.device.stream().synchronize()
    """
    command = [sys.executable, "-c", textwrap.dedent(program), layers_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            for _ in range(120):
                process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
            assert process.returncode == -signal.SIGINT
        finally:
            process.kill()


def test_the_interpreter_exits_in_the_middle_of_work(layers_file):
    program = """
        import sys, threading
        import hoist

        runtime = hoist.default_runtime()
        model = runtime.load(sys.argv[1], "cpu", memory="6MiB")
        kept = model.lease(0).capsules()
        started = threading.Barrier(4)

        def forever(step):
            step()
            started.wait()
            try:
                while True:
                    step()
            except hoist.Error:
                while True:
                    hoist.Checkpoint.open(sys.argv[1])

        for step in [
            lambda: [model.lease(group).capsules() and None for group in model.groups],
            lambda: runtime.submit(lambda: sum(range(1000))).wait(),
            lambda: runtime.move(bytes(1 << 20), "cpu"),
        ]:
            threading.Thread(target=forever, args=[step], daemon=True).start()
        started.wait()
        sys.exit(7)
    """
    for _ in range(3):
        run_program(program, layers_file, status=7)


def test_a_runtime_may_be_let_go_or_closed_by_its_own_callback():
    program = """
        import threading, weakref
        import hoist

        for end in (list.clear, lambda held: held[0].close()):
            held, gate, done = [hoist.Runtime()], threading.Event(), threading.Event()
            held[0].submit(lambda: (gate.wait(), end(held), done.set()))
            gate.set()
            done.wait()
            print(not held or held[0].closed)
    """
    assert run_program(program) == "True\nTrue\n"


@pytest.mark.release_only  # the child may inherit a held lock of the sanitizer's allocator
def test_the_child_of_a_fork_starts_afresh_and_leaves_the_parent_alone(layers_file):
    program = """
        import os, sys, warnings
        import hoist

        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
        model = hoist.default_runtime().load(sys.argv[1], "cpu", memory="4MiB")
        stream = model.device.create_stream()
        kept = model.lease(0, stream).capsules()
        if os.fork() == 0:
            try:
                model.lease(1)
            except hoist.InvalidArgumentError as error:
                print(error)
            del model, stream, kept
            print(hoist.default_runtime().load(sys.argv[1], "cpu").lease(2)["bias"].name)
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]), model.lease(1)["bias"].name)
    """
    assert run_program(program, layers_file).splitlines() == [
        "a runtime cannot be used in the child of a fork; create a new one there",
        "h.2.bias",
        "3 h.1.bias",
    ]
