"""hoist.h as hosts use it. Under a sanitizer, the library is instrumented here as well as they."""

import ctypes
import importlib.util
from pathlib import Path

import pytest

from c_hosts import check_dlopen_host, check_opencl_host
from conftest import ROOT, Command

LAYOUT = """
#include <stddef.h>
#define SAME(ours, theirs) \\
  typedef char ours[offsetof(hoistrt_tensor, ours) == offsetof(DLTensor, theirs) && \\
      sizeof(((hoistrt_tensor*)0)->ours) == sizeof(((DLTensor*)0)->theirs) ? 1 : -1];
SAME(data, data) SAME(device_type, device.device_type) SAME(device_id, device.device_id)
SAME(ndim, ndim) SAME(dtype_code, dtype.code) SAME(dtype_bits, dtype.bits)
SAME(dtype_lanes, dtype.lanes) SAME(shape, shape) SAME(strides, strides)
SAME(byte_offset, byte_offset)
typedef char size[sizeof(hoistrt_tensor) == sizeof(DLTensor) ? 1 : -1];
#define EQUAL(ours, theirs) typedef char is_##ours[(int)HOISTRT_##ours == (int)theirs ? 1 : -1];
EQUAL(DL_CPU, kDLCPU) EQUAL(DL_CUDA, kDLCUDA) EQUAL(DL_OPENCL, kDLOpenCL) EQUAL(DL_ROCM, kDLROCM)
EQUAL(DL_INT, kDLInt) EQUAL(DL_UINT, kDLUInt) EQUAL(DL_FLOAT, kDLFloat) EQUAL(DL_BFLOAT, kDLBfloat)
#define KIND(name) EQUAL(NATIVE_##name, HOIST_NATIVE_##name)
KIND(NONE) KIND(HOST_POINTER) KIND(DEVICE_POINTER) KIND(CL_MEM) KIND(WGPU_BUFFER) KIND(CUDA_STREAM)
KIND(HIP_STREAM) KIND(ZE_COMMAND_LIST) KIND(CL_QUEUE) KIND(WGPU_QUEUE)
hoistrt_status share(hoistrt_view* view, DLManagedTensorVersioned** out, hoistrt_message* message) {
  return hoistrt_view_export(view, out, message);
}
"""


def test_the_example_streams_a_model_through_its_own_opencl_kernel(build_dir, pocl):
    check_opencl_host(build_dir / "bin/hoist-opencl-host")


def test_the_example_refuses_another_backend_and_leaves_no_file(build_dir, pocl, tmp_path):
    example = Command(build_dir / "bin/hoist-opencl-host")
    result = example("cpu", status=1, env={"TMPDIR": str(tmp_path)})
    assert "needs a device of the opencl backend" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_program_opens_the_library_runs_a_model_and_closes_it(build_dir, layers, layers_file):
    program = build_dir / "bin/hoist-dlopen-host"
    check_dlopen_host(program, build_dir / "lib/libhoist.so", layers, layers_file)


@pytest.mark.release_only
@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
@pytest.mark.parametrize("step", [1, -1], ids=["before", "after"])
def test_the_header_agrees_with_those_beside_it(compiler, step):
    dlpack = Path(importlib.util.find_spec("torch").origin).parent / "include/ATen/dlpack.h"
    headers = [ROOT / "core/include/hoist/hoist.h", ROOT / "sdk/include/hoist/plugin.h", dlpack]
    source = "".join(f'#include "{header}"\n' for header in headers[::step]) + LAYOUT
    program, *flags = compiler.split()
    Command(program)(*flags, "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-", input=source)


def sized(*fields):
    """A struct of hoist.h, from its fields after struct_size and the four bytes beside it."""

    class Sized(ctypes.Structure):
        _fields_ = [("struct_size", ctypes.c_uint32), ("small", ctypes.c_uint32), *fields]

    return Sized(ctypes.sizeof(Sized))


@pytest.mark.release_only
def test_pytorch_takes_weights_that_outlive_their_runtime(build_dir, tmp_path):
    import torch
    from safetensors.torch import save_file

    names = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32
        float64 complex64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz
        float8_e8m0fnu"""
    numbers = torch.arange(1, 25).reshape(2, 3, 4).float()
    stored = {f"h.0.{name}": numbers.to(getattr(torch, name), copy=True) for name in names.split()}
    save_file(stored, tmp_path / "model.safetensors")

    library = ctypes.CDLL(build_dir / "lib/libhoist.so")
    message = ctypes.create_string_buffer(2048)
    word, text = ctypes.c_uint64, ctypes.c_char_p

    def call(name, *arguments):
        assert getattr(library, f"hoistrt_{name}")(*arguments, message) == 0, message.value

    def make(name, *arguments):
        handle = ctypes.c_void_p()
        call(name, *arguments, ctypes.byref(handle))
        return handle

    runtime = make("runtime_create", None)
    device = make("device_find", runtime, b"cpu")
    stream = make("stream_default", device)
    options = sized(
        ("flags", word), ("path", text), ("name", text), ("device", word), ("rest", word * 7)
    )
    options.path, options.device = bytes(tmp_path), device.value
    model = make("model_load", runtime, ctypes.byref(options))
    lease = make("lease_create", model, b"h.0", stream, word(-1), None)

    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, text, ctypes.c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    taken = {}
    for name in stored:
        weight = sized(("name", text), ("dtype", text), ("bytes", word), ("view", word * 7))
        call("weight_find", lease, name.encode(), ctypes.byref(weight))
        exported = make("view_export", weight.view)
        taken[name] = torch.from_dlpack(capsule(exported, b"dltensor_versioned", None))
    call("stream_synchronize", stream)
    library.hoistrt_runtime_destroy(runtime)
    library.hoistrt_device_destroy(device)
    library.hoistrt_stream_destroy(stream)
    library.hoistrt_model_destroy(model)
    library.hoistrt_lease_destroy(lease)

    for name, tensor in stored.items():
        assert taken[name].dtype == tensor.dtype
        assert torch.equal(taken[name].view(torch.uint8), tensor.view(torch.uint8))
