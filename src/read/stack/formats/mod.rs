//! A file or a folder for each system whose configuration is read, and what those readers share.

mod compose;
mod envoy;
mod fields;
mod format;
mod gateway;
mod grpc;
mod haproxy;
mod ingress;
mod istio;
mod keyed;
mod kubernetes;
mod linkerd;
mod listing;
mod marks;
mod nginx;
mod pgbouncer;
mod reader;
mod resilience4j;
mod retried;
mod review;
mod signs;
mod source;
mod spring;
mod templates;
mod tree;
mod unread;
mod workloads;
mod yaml;

use format::Format;
pub(crate) use keyed::values_at_key;
pub(crate) use reader::Reader;
pub(crate) use unread::Owners;

/// Their policies are listed in this order.
const FORMATS: &[Format] = &[
    grpc::FORMAT,
    envoy::FORMAT,
    istio::FORMAT,
    gateway::FORMAT,
    linkerd::FORMAT,
    ingress::FORMAT,
    nginx::FORMAT,
    haproxy::FORMAT,
    pgbouncer::FORMAT,
    spring::FORMAT,
];

/// All of them, as a list in a sentence.
pub(crate) fn names_of_formats() -> String {
    let names: Vec<&str> = FORMATS.iter().map(|format| format.name).collect();
    let (others, last) = names.split_at(names.len() - 1);
    format!("{} and {}", others.join(", "), last.concat())
}
