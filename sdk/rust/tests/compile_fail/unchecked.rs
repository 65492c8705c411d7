//! What the crate cannot check needs `unsafe`.

use hoist::{Buffer, Device, Native, Result, Stream};

pub fn stream(device: &Device, native: Native) -> Result<Stream> {
    device.import_stream(native) // error: E0133
}

pub fn buffer(device: &Device, native: Native) -> Result<Buffer> {
    device.import_buffer(native, 4) // error: E0133
}
