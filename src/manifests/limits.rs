//! How much input one run takes. Each limit is far above real use, and docs/manifests.md states it.

pub const MEGABYTE: usize = 1 << 20;

/// Of all files and generated text together.
pub const INPUT_BYTES: usize = 64 * MEGABYTE;
pub const OBJECTS: usize = 20_000;
/// Of maps and lists, of folders and of required configs.
pub const DEPTH: usize = 100;
/// Files and folders looked at, whether or not they hold manifests.
pub const FOLDER_ENTRIES: usize = 200_000;
/// Parsed values can take a hundred times the room of their text, so they have their own limit.
pub const PARSED_BYTES: usize = 352 * MEGABYTE;
/// What the aliases of one document may expand to.
pub const ALIAS_BYTES: usize = 32 * MEGABYTE;

/// What a run has used so far.
#[derive(Default)]
pub struct Usage {
    pub input_bytes: usize,
    pub parsed_bytes: usize,
    pub objects: usize,
    pub folder_entries: usize,
}

impl Usage {
    /// Once this is true, the error has been reported and reading stops.
    pub fn is_over(&self) -> bool {
        self.input_bytes > INPUT_BYTES
            || self.parsed_bytes > PARSED_BYTES
            || self.objects > OBJECTS
            || self.folder_entries > FOLDER_ENTRIES
    }
}
