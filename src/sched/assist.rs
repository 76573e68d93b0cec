//! Lets the body of a scope help with its tasks.
