//! Bytes to text.

use encoding_rs::{DecoderResult, UTF_8};

use super::YamlError;

/// Reads UTF-8, or UTF-16 that starts with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: &[u8]) -> Result<String, YamlError> {
    let mut decoder = UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or_default();
    let mut text = String::with_capacity(room);
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if result != DecoderResult::InputEmpty {
        // The text ends where the bad bytes start.
        let message = format!("this line is not valid {}; save the file as UTF-8", decoder.encoding().name());
        return Err(YamlError::new(1 + line_breaks(text.as_bytes()), message));
    }
    if let Some((before, _)) = text.split_once('\0') {
        let message = "this line holds a NUL byte, as binary files and UTF-16 do; save the file as UTF-8";
        return Err(YamlError::new(1 + line_breaks(before.as_bytes()), message));
    }
    text.shrink_to_fit();
    Ok(text)
}

pub fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
