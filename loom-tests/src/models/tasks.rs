//! Models of `src/task`.
