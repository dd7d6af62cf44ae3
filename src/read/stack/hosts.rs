//! Hosts as addresses and URLs spell them.

/// The host and the port in a URL of any scheme, or in a bare `host:port`. Nothing of a user or a password is kept.
pub(crate) fn in_url(url: &str) -> Option<(&str, Option<&str>)> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest.trim_start_matches('/'));
    let rest = rest
        .rsplit_once('@')
        .filter(|(user, _)| user.contains(':') || !user.contains('/'))
        .map_or(rest, |(_, after)| after);
    let address = rest.split(['/', '?', ';', ',', ' ']).next().filter(|address| !address.is_empty())?;
    let with_port = address.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    Some(with_port.map_or((address, None), |(host, port)| (host, Some(port))))
}

/// The address in `Host=db;Port=5432`, `Server=tcp:db,1433` or `host=db dbname=shop`.
pub(crate) fn in_connection_string(text: &str) -> Option<&str> {
    let is_its_key =
        |key: &str| ["host", "server", "source", "address"].iter().any(|word| key.eq_ignore_ascii_case(word));
    let (_, address) =
        text.split([';', ' ']).filter_map(|pair| pair.split_once('=')).find(|(key, _)| is_its_key(key))?;
    Some(address.trim_start_matches("tcp:"))
}

/// The host in a variable or a flag that may be an address, unless it is telemetry's.
pub(crate) fn in_setting<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    let name = name.to_uppercase();
    let is_an_address = ["ADDR", "HOST", "URL", "URI", "ENDPOINT", "SERVER"].iter().any(|word| name.contains(word));
    let is_telemetry = ["OTEL", "JAEGER", "ZIPKIN", "COLLECTOR"].iter().any(|word| name.contains(word));
    let address = in_connection_string(value).or((is_an_address || value.contains(':')).then_some(value));
    let (host, _) = in_url(address.filter(|_| !is_telemetry)?)?;
    Some(short(host))
}

pub(crate) fn path_in_url(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.find('/').map_or("/", |start| &rest[start..])
}

/// Whether it says who is there, as an address of numbers or a placeholder does not.
pub(crate) fn is_name(host: &str) -> bool {
    host != "localhost"
        && host.contains(char::is_alphabetic)
        && host.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

/// One in a cluster as `name.namespace`.
pub(crate) fn short(host: &str) -> &str {
    host.split_once(".svc.").map_or(host.strip_suffix(".svc").unwrap_or(host), |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_found_in_any_url_without_its_password() {
        let cases = [
            ("cart:7070", Some(("cart", Some("7070")))),
            ("jdbc:postgresql://db.shop:5432/orders?ssl=true", Some(("db.shop", Some("5432")))),
            ("amqp://guest:a/b@broker/", Some(("broker", None))),
            ("http://web/users/a@b.example", Some(("web", None))),
            ("dns:///stock:80", Some(("stock", Some("80")))),
            ("/orders/7", None),
        ];
        for (url, expected) in cases {
            assert_eq!(in_url(url), expected, "{url}");
        }
    }
}
