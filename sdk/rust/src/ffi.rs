//! hoist/hoist.h in Rust's words. The header has the contracts, and tests/integration/test_rust.py
//! holds every constant, struct and function here against it.
#![allow(non_camel_case_types)]

use std::ffi::c_void;
use std::os::raw::c_char;

pub type hoistrt_status = i32;

pub const HOISTRT_ABI_MAJOR: u32 = 1;
pub const HOISTRT_FOREVER: u64 = u64::MAX;

pub const HOISTRT_OK: hoistrt_status = 0;
pub const HOISTRT_FAILED: hoistrt_status = 1;
pub const HOISTRT_INVALID_ARGUMENT: hoistrt_status = 2;
pub const HOISTRT_OUT_OF_MEMORY: hoistrt_status = 3;
pub const HOISTRT_UNSUPPORTED: hoistrt_status = 4;
pub const HOISTRT_NOT_FOUND: hoistrt_status = 5;
pub const HOISTRT_DEVICE_LOST: hoistrt_status = 6;
pub const HOISTRT_BAD_CONFIG: hoistrt_status = 7;
pub const HOISTRT_BAD_FILE: hoistrt_status = 8;
pub const HOISTRT_BUDGET_TOO_SMALL: hoistrt_status = 9;
pub const HOISTRT_IO: hoistrt_status = 10;
pub const HOISTRT_CANCELLED: hoistrt_status = 11;
pub const HOISTRT_TIMED_OUT: hoistrt_status = 12;

pub const HOISTRT_NATIVE_NONE: u32 = 0;
pub const HOISTRT_NATIVE_HOST_POINTER: u32 = 1;
pub const HOISTRT_NATIVE_DEVICE_POINTER: u32 = 2;
pub const HOISTRT_NATIVE_CL_MEM: u32 = 3;
pub const HOISTRT_NATIVE_WGPU_BUFFER: u32 = 4;
pub const HOISTRT_NATIVE_CUDA_STREAM: u32 = 16;
pub const HOISTRT_NATIVE_HIP_STREAM: u32 = 17;
pub const HOISTRT_NATIVE_ZE_COMMAND_LIST: u32 = 18;
pub const HOISTRT_NATIVE_CL_QUEUE: u32 = 19;
pub const HOISTRT_NATIVE_WGPU_QUEUE: u32 = 20;

pub const HOISTRT_DL_INT: u8 = 0;
pub const HOISTRT_DL_UINT: u8 = 1;
pub const HOISTRT_DL_FLOAT: u8 = 2;
pub const HOISTRT_DL_BFLOAT: u8 = 4;

pub const HOISTRT_LOG_DEBUG: u32 = 0;
pub const HOISTRT_LOG_INFO: u32 = 1;
pub const HOISTRT_LOG_WARNING: u32 = 2;

pub const HOISTRT_RUNTIME_ISOLATED: u32 = 1 << 0;

pub const HOISTRT_PLUGIN_LOADED: u32 = 0;
pub const HOISTRT_PLUGIN_UNAVAILABLE: u32 = 1;

pub const HOISTRT_DEVICE_SHARES_HOST_MEMORY: u32 = 1 << 0;
pub const HOISTRT_DEVICE_HOST_ADDRESSABLE: u32 = 1 << 1;
pub const HOISTRT_DEVICE_OVERLAPS_COPIES: u32 = 1 << 2;
pub const HOISTRT_DEVICE_SIMULATED: u32 = 1 << 3;
pub const HOISTRT_DEVICE_SOFTWARE: u32 = 1 << 4;

pub const HOISTRT_MODEL_STAYS: u64 = 1 << 0;
pub const HOISTRT_MODEL_FULL: u64 = 1 << 1;

pub const HOISTRT_WEIGHT_RESIDENT: u32 = 1 << 0;
pub const HOISTRT_WEIGHT_PATCHED: u32 = 1 << 1;

pub const HOISTRT_POLICY_RUNS_ON_HOST: u32 = 1 << 0;
pub const HOISTRT_POLICY_FP8_COMPUTE: u32 = 1 << 1;
pub const HOISTRT_POLICY_TF32: u32 = 1 << 2;

#[repr(C)]
pub struct hoistrt_runtime([u8; 0]);
#[repr(C)]
pub struct hoistrt_device([u8; 0]);
#[repr(C)]
pub struct hoistrt_stream([u8; 0]);
#[repr(C)]
pub struct hoistrt_buffer([u8; 0]);
#[repr(C)]
pub struct hoistrt_operation([u8; 0]);
#[repr(C)]
pub struct hoistrt_adapter([u8; 0]);
#[repr(C)]
pub struct hoistrt_model([u8; 0]);
#[repr(C)]
pub struct hoistrt_lease([u8; 0]);

#[repr(C)]
pub struct hoistrt_message {
    pub text: [c_char; 2048],
}

#[repr(C)]
pub struct hoistrt_native {
    pub kind: u32,
    pub value: *mut c_void,
    pub offset: u64,
}

#[repr(C)]
pub struct hoistrt_tensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub ndim: i32,
    pub dtype_code: u8,
    pub dtype_bits: u8,
    pub dtype_lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct hoistrt_view {
    pub buffer: *const hoistrt_buffer,
    pub tensor: hoistrt_tensor,
}

#[repr(C)]
pub struct hoistrt_region {
    pub buffer: *const hoistrt_buffer,
    pub host: *mut c_void,
    pub offset: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct hoistrt_function {
    pub context: *mut c_void,
    pub call: Option<unsafe extern "C" fn(*mut c_void, *mut hoistrt_message) -> hoistrt_status>,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
pub struct hoistrt_runtime_options {
    pub struct_size: u32,
    pub flags: u32,
    pub config_file: *const c_char,
    pub config_text: *const c_char,
    pub log: Option<unsafe extern "C" fn(*mut c_void, u32, *const c_char)>,
    pub log_context: *mut c_void,
    pub on_destroyed: Option<unsafe extern "C" fn(*mut c_void)>,
    pub on_destroyed_context: *mut c_void,
}

#[repr(C)]
pub struct hoistrt_plugin_info {
    pub struct_size: u32,
    pub status: u32,
    pub name: *const c_char,
    pub path: *const c_char,
    pub reason: *const c_char,
}

#[repr(C)]
pub struct hoistrt_device_info {
    pub struct_size: u32,
    pub flags: u32,
    pub id: *const c_char,
    pub backend: *const c_char,
    pub name: *const c_char,
    pub architecture: *const c_char,
    pub pci_address: *const c_char,
    pub uuid: *const c_char,
    pub total_bytes: u64,
    pub max_allocation_bytes: u64,
    pub alignment: u64,
}

#[repr(C)]
pub struct hoistrt_memory_stats {
    pub struct_size: u32,
    pub flags: u32,
    pub free_bytes: u64,
    pub budget_bytes: u64,
    pub reserved_bytes: u64,
    pub peak_bytes: u64,
    pub active_bytes: u64,
}

#[repr(C)]
pub struct hoistrt_stream_options {
    pub struct_size: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct hoistrt_buffer_options {
    pub struct_size: u32,
    pub flags: u32,
    pub stream: *const hoistrt_stream,
}

#[repr(C)]
pub struct hoistrt_operation_options {
    pub struct_size: u32,
    pub priority: i32,
    pub after: *const *const hoistrt_operation,
    pub after_count: u64,
    pub reads: *const hoistrt_region,
    pub read_count: u64,
    pub writes: *const hoistrt_region,
    pub write_count: u64,
}

#[repr(C)]
pub struct hoistrt_group {
    pub struct_size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub tensors: *const *const c_char,
    pub tensor_count: u64,
}

#[repr(C)]
pub struct hoistrt_patch {
    pub struct_size: u32,
    pub strength: f32,
    pub adapter: *const hoistrt_adapter,
}

#[repr(C)]
pub struct hoistrt_model_options {
    pub struct_size: u32,
    pub priority: i32,
    pub flags: u64,
    pub path: *const c_char,
    pub name: *const c_char,
    pub device: *const hoistrt_device,
    pub role: *const c_char,
    pub dtype: *const c_char,
    pub memory: u64,
    pub groups: *const hoistrt_group,
    pub group_count: u64,
    pub patches: *const hoistrt_patch,
    pub patch_count: u64,
}

#[repr(C)]
pub struct hoistrt_model_info {
    pub struct_size: u32,
    pub flags: u32,
    pub device: *const c_char,
    pub dtype: *const c_char,
    pub groups: *const *const c_char,
    pub group_count: u64,
    pub unmatched_keys: *const *const c_char,
    pub unmatched_key_count: u64,
    pub model_bytes: u64,
    pub resident_bytes: u64,
    pub reserved_bytes: u64,
    pub bytes_moved: u64,
}

#[repr(C)]
pub struct hoistrt_weight {
    pub struct_size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub dtype: *const c_char,
    pub bytes: u64,
    pub view: hoistrt_view,
}

#[repr(C)]
pub struct hoistrt_lease_options {
    pub struct_size: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct hoistrt_policy_question {
    pub struct_size: u32,
    pub flags: u32,
    pub role: *const c_char,
    pub requested: *const c_char,
    pub parameters: u64,
}

#[repr(C)]
pub struct hoistrt_policy_answer {
    pub struct_size: u32,
    pub flags: u32,
    pub weight_dtype: *const c_char,
    pub compute_dtype: *const c_char,
    pub reasons: hoistrt_message,
}

/// DLPack's, which the header only names.
#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub major: u32,
    pub minor: u32,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut DLManagedTensorVersioned)>,
    pub flags: u64,
    pub dl_tensor: hoistrt_tensor,
}

extern "C" {
    pub fn hoistrt_version() -> u32;
    pub fn hoistrt_runtime_create(
        options: *const hoistrt_runtime_options,
        runtime: *mut *mut hoistrt_runtime,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_runtime_destroy(runtime: *mut hoistrt_runtime);
    pub fn hoistrt_plugin_add(
        runtime: *const hoistrt_runtime,
        path: *const c_char,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_plugin_at(
        runtime: *const hoistrt_runtime,
        index: u32,
        info: *mut hoistrt_plugin_info,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_device_find(
        runtime: *const hoistrt_runtime,
        id: *const c_char,
        device: *mut *mut hoistrt_device,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_device_at(
        runtime: *const hoistrt_runtime,
        index: u32,
        device: *mut *mut hoistrt_device,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_device_destroy(device: *mut hoistrt_device);
    pub fn hoistrt_device_describe(
        device: *const hoistrt_device,
        info: *mut hoistrt_device_info,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_device_memory(
        device: *const hoistrt_device,
        stats: *mut hoistrt_memory_stats,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_device_set_budget(
        device: *const hoistrt_device,
        bytes: u64,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_device_reclaim(
        device: *const hoistrt_device,
        bytes: u64,
        reclaimed_bytes: *mut u64,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_default(
        device: *const hoistrt_device,
        stream: *mut *mut hoistrt_stream,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_create(
        device: *const hoistrt_device,
        options: *const hoistrt_stream_options,
        stream: *mut *mut hoistrt_stream,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_import(
        device: *const hoistrt_device,
        native: *const hoistrt_native,
        stream: *mut *mut hoistrt_stream,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_destroy(stream: *mut hoistrt_stream);
    pub fn hoistrt_stream_native(
        stream: *const hoistrt_stream,
        native: *mut hoistrt_native,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_run(
        stream: *const hoistrt_stream,
        kernel: *const hoistrt_function,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_keep(
        stream: *const hoistrt_stream,
        buffer: *const hoistrt_buffer,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_stream_synchronize(
        stream: *const hoistrt_stream,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_buffer_allocate(
        device: *const hoistrt_device,
        bytes: u64,
        options: *const hoistrt_buffer_options,
        buffer: *mut *mut hoistrt_buffer,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_buffer_import(
        device: *const hoistrt_device,
        native: *const hoistrt_native,
        bytes: u64,
        buffer: *mut *mut hoistrt_buffer,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_buffer_destroy(buffer: *mut hoistrt_buffer);
    pub fn hoistrt_buffer_native(
        buffer: *const hoistrt_buffer,
        native: *mut hoistrt_native,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_buffer_view(
        buffer: *const hoistrt_buffer,
        view: *mut hoistrt_view,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_view_export(
        view: *const hoistrt_view,
        tensor: *mut *mut DLManagedTensorVersioned,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_submit(
        runtime: *const hoistrt_runtime,
        work: *const hoistrt_function,
        options: *const hoistrt_operation_options,
        operation: *mut *mut hoistrt_operation,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_submit_to(
        runtime: *const hoistrt_runtime,
        device: *const hoistrt_device,
        issue: *const hoistrt_function,
        options: *const hoistrt_operation_options,
        operation: *mut *mut hoistrt_operation,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_record(
        runtime: *const hoistrt_runtime,
        stream: *const hoistrt_stream,
        operation: *mut *mut hoistrt_operation,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_copy(
        runtime: *const hoistrt_runtime,
        from: *const hoistrt_region,
        to: *const hoistrt_region,
        options: *const hoistrt_operation_options,
        operation: *mut *mut hoistrt_operation,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_copy_view(
        runtime: *const hoistrt_runtime,
        from: *const hoistrt_view,
        to: *const hoistrt_view,
        options: *const hoistrt_operation_options,
        operation: *mut *mut hoistrt_operation,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_destroy(operation: *mut hoistrt_operation);
    pub fn hoistrt_operation_wait(
        operation: *const hoistrt_operation,
        timeout_ns: u64,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_operation_cancel(
        operation: *const hoistrt_operation,
        is_cancelled: *mut u32,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_adapter_open(
        path: *const c_char,
        adapter: *mut *mut hoistrt_adapter,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_adapter_destroy(adapter: *mut hoistrt_adapter);
    pub fn hoistrt_model_load(
        runtime: *const hoistrt_runtime,
        options: *const hoistrt_model_options,
        model: *mut *mut hoistrt_model,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_model_patch(
        model: *const hoistrt_model,
        patches: *const hoistrt_patch,
        patch_count: u64,
        clone: *mut *mut hoistrt_model,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_model_destroy(model: *mut hoistrt_model);
    pub fn hoistrt_model_describe(
        model: *const hoistrt_model,
        info: *mut hoistrt_model_info,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_model_unload(
        model: *const hoistrt_model,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_lease_create(
        model: *const hoistrt_model,
        group: *const c_char,
        stream: *const hoistrt_stream,
        timeout_ns: u64,
        options: *const hoistrt_lease_options,
        lease: *mut *mut hoistrt_lease,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_lease_destroy(lease: *mut hoistrt_lease);
    pub fn hoistrt_lease_use_on(
        lease: *const hoistrt_lease,
        stream: *const hoistrt_stream,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_weight_find(
        lease: *const hoistrt_lease,
        name: *const c_char,
        weight: *mut hoistrt_weight,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_weight_at(
        lease: *const hoistrt_lease,
        index: u32,
        weight: *mut hoistrt_weight,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
    pub fn hoistrt_policy_ask(
        runtime: *const hoistrt_runtime,
        device: *const hoistrt_device,
        question: *const hoistrt_policy_question,
        answer: *mut hoistrt_policy_answer,
        message: *mut hoistrt_message,
    ) -> hoistrt_status;
}
