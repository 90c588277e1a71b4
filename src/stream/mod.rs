//! NATS JetStream as callseal uses it, for the fleet and as a place for anchors.

pub mod broker;
pub mod feed;
pub mod parcel;
