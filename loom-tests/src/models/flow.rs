//! Models of `src/flow`.
