//! Bytes to text.

use super::Remark;

/// Reads UTF-8, or UTF-16 that starts with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: Vec<u8>) -> Result<String, Remark> {
    let mut text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Remark::new(1 + line_breaks(valid), "this line is not valid UTF-8; save the file as UTF-8")
        })?,
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    match text.find('\0') {
        Some(at) => {
            let message = "this line holds a NUL byte, as binary files and UTF-16 do; save the file as UTF-8";
            Err(Remark::new(1 + line_breaks(&text.as_bytes()[..at]), message))
        }
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Remark> {
    let (pairs, odd) = bytes.as_chunks();
    let text: Option<String> = char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect();
    text.filter(|_| odd.is_empty())
        .ok_or_else(|| Remark::new(0, "the file starts as UTF-16 but is not valid UTF-16; save it as UTF-8"))
}

pub fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
