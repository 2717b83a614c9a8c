//! Names one log.

/// One run of one container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LogSource {
    pub namespace: String,
    pub pod: String,
    /// A StatefulSet's pod has the name of the one that it replaces.
    pub pod_uid: String,
    pub container: String,
    /// Which run of the container, counted from 0.
    pub instance: i32,
    /// Whether another run has taken its place.
    pub previous: bool,
}
