//! Finds the words in a text that may be the host names of Services.

/// A word that ends with one of these introduces a host, as in `DB_HOST=db`, `--server db` or `nslookup db`.
const INTRODUCERS: [&str; 15] = [
    "host", "hosts", "hostname", "addr", "address", "server", "servers", "url", "uri", "endpoint", "service",
    "upstream", "brokers", "nslookup", "ping",
];
/// The second word of `example.com` is no namespace.
const TOP_LEVEL_DOMAINS: [&str; 10] = ["com", "org", "net", "io", "dev", "app", "co", "ai", "local", "internal"];

/// A Service that a word may stand for.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Host {
    pub service: String,
    /// The workload's own if absent.
    pub namespace: Option<String>,
    /// Whether the word is used as a host. Otherwise it may as well be the name of a database or a user.
    pub is_certain: bool,
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

pub fn find(text: &str) -> Vec<Host> {
    let (mut hosts, mut previous, mut rest) = (Vec::new(), "", text);
    while let Some(start) = rest.find(is_in_word) {
        let (gap, from_word) = rest.split_at(start);
        let (word, after) = from_word.split_at(from_word.find(|c| !is_in_word(c)).unwrap_or(from_word.len()));
        let is_in_path = gap.ends_with('/') && !gap.ends_with("//");
        if !is_in_path {
            hosts.extend(of_word(word, is_used_as_host(previous, gap, after)));
        }
        (previous, rest) = (word, after);
    }
    hosts
}

fn is_used_as_host(previous: &str, gap: &str, after: &str) -> bool {
    let is_in_url = gap.ends_with("//") || gap.ends_with('@');
    let has_port = after.strip_prefix([':', ' ']).is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
    let previous = previous.to_ascii_lowercase();
    let is_introduced = previous == "-h" || INTRODUCERS.iter().any(|word| previous.ends_with(word));
    is_in_url || has_port || is_introduced && !gap.contains('\n')
}

fn of_word(word: &str, is_certain: bool) -> Vec<Host> {
    let host = |service: &str, namespace: Option<&str>, is_certain| Host {
        service: service.into(),
        namespace: namespace.map(Into::into),
        is_certain,
    };
    // The kubelet's variables, such as `ORDER_DB_SERVICE_HOST`.
    if let Some((name, _)) = word.split_once("_SERVICE_HOST").or(word.split_once("_SERVICE_PORT")) {
        return vec![host(&name.to_ascii_lowercase().replace('_', "-"), None, true)];
    }
    if word.contains(|c: char| c.is_ascii_uppercase() || c == '_') {
        return Vec::new();
    }
    let labels: Vec<_> = word.trim_end_matches('.').split('.').collect();
    let may_be_namespace =
        |label: &str| is_certain && label.starts_with(char::is_alphabetic) && !TOP_LEVEL_DOMAINS.contains(&label);
    match labels[..] {
        [service] => vec![host(service, None, is_certain)],
        [service, namespace, "svc", ..] | [_, service, namespace, "svc", ..] => {
            vec![host(service, Some(namespace), true)]
        }
        // Either a Service and its namespace, or a StatefulSet's pod and its Service.
        [first, second] if may_be_namespace(second) => vec![host(first, Some(second), true), host(second, None, true)],
        [first, second] => vec![host(first, None, false), host(second, None, is_certain)],
        [_, service, namespace] if may_be_namespace(namespace) => vec![host(service, Some(namespace), true)],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How the text names the Service `db`: in which namespace, and whether for certain.
    fn db_in(text: &str) -> Option<(Option<String>, bool)> {
        let hosts = find(text).into_iter().filter(|host| host.service == "db");
        hosts.max_by_key(|host| host.is_certain).map(|host| (host.namespace, host.is_certain))
    }

    #[test]
    fn a_host_is_known_by_how_it_is_used() {
        for text in [
            "URL=postgres://shop:pw@db/orders",
            "TARGET=db:5432",
            "PGHOST=db",
            "until nc -z db 5432; do sleep 1; done",
            "pg_isready -h db",
            "wget http://$DB_SERVICE_HOST:8080/",
            "database:\n  host: \"db\"\n",
            "PEERS=db-0.db:2380",
        ] {
            assert_eq!(db_in(text), Some((None, true)), "{text}");
        }
    }

    #[test]
    fn a_host_may_be_in_another_namespace() {
        for text in ["A=db.data.svc.cluster.local", "A=db-0.db.data.svc", "A=redis://db.data:6379", "HOST=db.data"] {
            assert_eq!(db_in(text), Some((Some("data".into()), true)), "{text}");
        }
    }

    #[test]
    fn a_bare_word_only_may_be_a_host_and_a_path_or_a_longer_word_is_none() {
        for text in ["POSTGRES_USER=db", "echo cannot reach db", "host:\n  db"] {
            assert_eq!(db_in(text), Some((None, false)), "{text}");
        }
        for text in ["DIR=/var/db", "http://api/db", "HOST=mydb", "HOST=db-old", "DB=1", "https://db.example.com", "é€"]
        {
            assert_eq!(db_in(text), None, "{text}");
        }
    }
}
