//! One file for each protocol.

mod closing;
mod deque;
mod flow;
mod idle;
mod latch;
mod place;
mod pool;
mod private;
mod shared;
mod table;
mod tasks;
mod wait;
