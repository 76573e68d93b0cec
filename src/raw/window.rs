//! The results that a stream has in flight.
