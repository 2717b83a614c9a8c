//! Reads what the statuses of all kinds have in common.

pub fn count(number: Option<i32>) -> usize {
    number.and_then(|number| number.try_into().ok()).unwrap_or(0)
}

/// `Reason: message`, or whichever of the two there is.
pub fn words(reason: Option<&str>, message: Option<&str>) -> String {
    let parts = [reason, message].into_iter().flatten().map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(": ")
}
