//! Text on its way into and out of C.

use std::ffi::{CStr, CString, OsStr};
use std::os::raw::c_char;
use std::os::unix::ffi::OsStrExt;

use crate::handle::array;
use crate::{ffi, Error, Result};

pub(crate) fn to_c(text: impl AsRef<OsStr>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text.as_bytes()).map_err(|_| Error::invalid(format!("{text:?} contains a NUL")))
}

/// Keeps the strings that a struct of options points to.
#[derive(Default)]
pub(crate) struct Strings(Vec<Vec<u8>>);

impl Strings {
    pub(crate) fn add(&mut self, text: impl AsRef<OsStr>) -> Result<*const c_char> {
        self.0.push(to_c(text)?.into_bytes_with_nul());
        Ok(self.0[self.0.len() - 1].as_ptr().cast())
    }

    pub(crate) fn add_or_null(&mut self, text: Option<impl AsRef<OsStr>>) -> Result<*const c_char> {
        text.map_or(Ok(std::ptr::null()), |text| self.add(text))
    }
}

/// # Safety
/// `text` is a C string.
pub(crate) unsafe fn from_c(text: *const c_char) -> String {
    // SAFETY: the caller's.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// # Safety
/// `texts` is an array of `count` C strings.
pub(crate) unsafe fn all_from_c(texts: *const *const c_char, count: u64) -> Vec<String> {
    // SAFETY: the caller's.
    unsafe { array(texts, count).iter().map(|&text| from_c(text)).collect() }
}

pub(crate) fn from_message(message: &ffi::hoistrt_message) -> String {
    let characters = message.text.iter().take_while(|&&character| character != 0);
    let bytes: Vec<u8> = characters.map(|character| character.to_ne_bytes()[0]).collect();
    String::from_utf8_lossy(&bytes).into()
}

/// What does not fit is cut between two characters, and ends in "..." as the library's does.
pub(crate) fn to_message(text: &str) -> ffi::hoistrt_message {
    let mut message = ffi::hoistrt_message { text: [0; 2048] };
    let mut text = text.replace('\0', "\\0");
    if text.len() >= message.text.len() {
        let room = message.text.len() - "...\0".len();
        let end = (0..=room).rfind(|&end| text.is_char_boundary(end));
        text.replace_range(end.unwrap_or(0).., "...");
    }
    for (character, byte) in message.text.iter_mut().zip(text.bytes()) {
        *character = c_char::from_ne_bytes([byte]);
    }
    message
}
