"""Python functions run as operations, on Hoist's threads, and their exceptions come back."""

import gc
import threading
import traceback
import weakref

import numpy as np
import pytest

import hoist


def test_functions_run_by_dependency_and_then_by_priority():
    ran = []
    with hoist.Runtime({"scheduler.manual": True}) as runtime:
        low = runtime.submit(lambda: ran.append("low"), priority=1)
        runtime.submit(lambda: ran.append("high"), priority=200)
        last = runtime.submit(lambda: ran.append("last"), priority=255, after=[low])
        assert (low.state, last.state, runtime.queue().status().length) == ("ready", "waiting", 3)
        while runtime.step():
            pass
    assert ran == ["low", "last", "high"]  # the last one lends its priority


def test_declared_arrays_order_functions(runtime):
    array, seen, gate = np.zeros(4), [], threading.Event()
    runtime.submit(lambda: (gate.wait(), array.fill(5)), writes=[array])
    reader = runtime.submit(lambda: seen.append(array.sum()), reads=[array[2:]])
    assert not reader.wait(0.01)
    gate.set()
    assert reader.wait()
    assert seen == [20]


def test_a_function_for_any_device_gets_its_tensors_there(runtime):
    def double(stream, reads, writes):
        assert reads[0].device == stream.device == runtime.device("cpu")
        stream.run(lambda: np.multiply(np.from_dlpack(reads[0]), 2, np.from_dlpack(writes[0])))

    source = runtime.move(np.arange(8, dtype=np.int32), "sim:1")
    target = runtime.device("sim:0").empty([8], "i32")
    runtime.submit_to_any("cpu", double, reads=[source], writes=[target]).wait()
    assert np.from_dlpack(target, device="cpu").tolist() == list(range(0, 16, 2))


def divide_by_zero(*_):
    return 1 / 0


def test_an_exception_reaches_waiters_dependents_and_callbacks(runtime):
    failed, told = runtime.submit_to("sim", divide_by_zero), []
    failed.then(told.append).wait()
    for operation in (failed, failed, runtime.barrier([failed])):
        with pytest.raises(ZeroDivisionError) as raised:
            operation.wait()
        assert traceback.extract_tb(raised.tb)[-1].name == "divide_by_zero"
    assert [type(error) for error in told] == [ZeroDivisionError]

    stream = runtime.device("sim").stream()
    stream.run(divide_by_zero)
    with pytest.raises(ZeroDivisionError):
        stream.synchronize()
    stream.synchronize()


def test_a_waiter_is_not_kept_alive_by_the_exception_that_it_saw(runtime):
    def wait_for_failure():
        local, operation = np.zeros(1), runtime.submit(divide_by_zero)
        with pytest.raises(ZeroDivisionError):
            operation.wait()
        return weakref.ref(local)

    alive = wait_for_failure()
    gc.collect()
    assert alive() is None


def test_what_has_not_started_can_be_cancelled(runtime):
    queue = runtime.queue("sim")
    queue.pause()
    first, second = (runtime.submit_to("sim", divide_by_zero) for _ in range(2))
    assert first.cancel()
    assert queue.clear() == 1
    with pytest.raises(hoist.CancelledError):
        second.wait()


def test_a_function_that_waits_for_its_own_stream_gets_an_error(runtime):
    stream = runtime.device("cpu").stream()
    stream.run(stream.synchronize)
    with pytest.raises(hoist.InvalidArgumentError, match="cannot wait for the stream"):
        runtime.synchronize(["cpu"])


def test_the_application_is_asked_for_memory_until_its_subscription_goes(runtime):
    device = runtime.device("sim")
    device.set_budget("8MiB")

    class Cache:
        def __init__(self):
            self.tensors = [device.empty([6 << 20])]
            self.subscription = device.on_pressure(self.give_up)

        def give_up(self, _missing):
            self.tensors.clear()

    cache = Cache()
    kept = device.empty([6 << 20])
    assert cache.tensors == []
    with pytest.raises(hoist.OutOfMemoryError, match="sim:0"):
        device.empty([6 << 20])
    alive = weakref.ref(cache)
    del cache, kept
    gc.collect()
    assert alive() is None


def test_threads_share_a_model_while_callbacks_and_the_collector_run(runtime, layers, layers_file):
    model = runtime.load(layers_file, memory="4MiB")

    def use(group):
        cycle = [runtime.move(layers["h.0.bias"].copy(), "sim")]
        cycle.append(cycle)
        with model.lease(group) as lease:
            assert np.from_dlpack(lease["bias"])[0] == layers[f"h.{group}.bias"][0]
        gc.collect(0)

    operations = [runtime.submit(lambda turn=turn: use(turn % 12)) for turn in range(120)]
    for turn in range(60):
        use(turn * 5 % 12)
    runtime.barrier(operations).wait()
    assert model.stats().leases == 180
