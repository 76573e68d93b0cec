//! Streams and groups.
