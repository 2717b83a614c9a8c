//! What Kubernetes accepts as a name or a label.

pub const NAME_RULE: &str = "may not be . or .., or hold / or %";

/// Whether an object of any kind can have this name. Others would be read as another path of the API.
pub fn is_possible_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub const LABEL_WORD: &str =
    "must be a label value: 1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

/// The grammar of label values and of the name in a label key.
pub fn is_label_word(word: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    word.len() <= 63
        && word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

/// The grammar of namespaces' names.
pub fn is_dns_label(word: &str) -> bool {
    is_label_word(word) && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
