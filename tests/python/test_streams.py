"""DLPack's stream argument, on the strict double of CUDA's driver."""

from doubles import DOUBLES
from programs import run_program

DRIVER = """
    import ctypes, os, sys
    import numpy as np
    from safetensors.numpy import load_file
    import hoist

    cuda = ctypes.CDLL(os.environ["HOIST_BACKENDS__CUDA__LIBRARY"])
    cuda.double_take_violations.restype = ctypes.c_char_p
    layers = load_file(sys.argv[1])
    runtime = hoist.Runtime()
    device = runtime.device("cuda")
    own, context = ctypes.c_void_p(), ctypes.c_void_p()
    device.stream()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxPushCurrent_v2(context) == 0
    assert cuda.cuStreamCreate(ctypes.byref(own), 1) == 0

    def queue_read(weight, into):
        addresses = ctypes.c_void_p(into.address), ctypes.c_uint64(weight.address)
        assert cuda.cuMemcpyDtoHAsync_v2(*addresses, ctypes.c_size_t(weight.nbytes), own) == 0
"""


def run_on_double(program, build_dir, layers_file):
    ending = """
    runtime.close()
    assert not cuda.double_take_violations()
    """
    environment = DOUBLES["cuda"].environment(build_dir, "leaks=ignore,jitter_us=500")
    run_program(DRIVER + program + ending, layers_file, env=environment)


def test_a_consumers_stream_reads_streamed_weights_in_order(build_dir, layers_file):
    program = """
    model = runtime.load(sys.argv[1], device, memory="4MiB")
    for has_ended in (False, True):
        results = {group: device.empty_on_host((511, 512), "f32") for group in model.groups}
        for group, result in results.items():
            with model.lease(group) as lease:
                weight = lease["weight"]
                if has_ended:
                    lease.release()
                capsule = weight.__dlpack__(stream=own.value)
                assert weight.__dlpack_device__() == (2, 0)
                device.import_stream(own.value).occupy(0.003)
                queue_read(weight, result)
                del weight, capsule
        assert cuda.cuStreamSynchronize(own) == 0
        for group, result in results.items():
            assert np.array_equal(np.from_dlpack(result), layers[f"{group}.weight"]), group
    """
    run_on_double(program, build_dir, layers_file)


def test_a_leased_weight_is_handed_over_without_a_wait_on_the_host(build_dir, layers_file):
    program = """
    with runtime.load(sys.argv[1], device).lease(0) as lease:
        cuda.double_set(b"hold=on")
        device.stream().occupy(0.001)
        capsules = [lease["bias"].__dlpack__(stream=stream) for stream in (own.value, None, 1, -1)]
        cuda.double_set(b"hold=off")
    """
    run_on_double(program, build_dir, layers_file)


def test_an_array_on_the_device_is_used_in_place_behind_its_producer(build_dir, layers_file):
    program = """
    class Foreign:
        def __dlpack_device__(self):
            return (2, 0)

        def __dlpack__(self, stream):
            assert stream == device.stream().native
            return tensor.__dlpack__(stream=-1)

    tensor = runtime.move(layers["h.0.weight"], device)
    assert hoist.from_dlpack(Foreign(), runtime).address == tensor.address
    assert np.array_equal(np.from_dlpack(runtime.move(Foreign(), None)), layers["h.0.weight"])
    """
    run_on_double(program, build_dir, layers_file)
