//! The types that tensors can be read as.

use crate::ffi;

/// A number for which every pattern of bits is valid.
pub trait Element: sealed::Sealed + Copy + Default + Send + Sync + 'static {
    /// Hoist's name for it, such as "f32".
    const DTYPE: &'static str;
}

mod sealed {
    pub trait Sealed {
        /// DLPack's `DLDataTypeCode`.
        const CODE: u8;
    }
}

/// The bits of an IEEE half-precision number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F16(pub u16);

/// The bits of a bfloat16.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bf16(pub u16);

macro_rules! elements {
    ($($code:ident: $($type:ident = $name:literal),*;)*) => {
        $($(
            impl sealed::Sealed for $type {
                const CODE: u8 = ffi::$code;
            }
            impl Element for $type {
                const DTYPE: &'static str = $name;
            }
        )*)*
    };
}

elements! {
    HOISTRT_DL_INT: i8 = "i8", i16 = "i16", i32 = "i32", i64 = "i64";
    HOISTRT_DL_UINT: u8 = "u8", u16 = "u16", u32 = "u32", u64 = "u64";
    HOISTRT_DL_FLOAT: F16 = "f16", f32 = "f32", f64 = "f64";
    HOISTRT_DL_BFLOAT: Bf16 = "bf16";
}
