//! One file for each protocol.

mod admission;
mod closing;
mod deque;
mod duties;
mod flow;
mod idle;
mod latch;
mod line;
mod loops;
mod place;
mod pool;
mod private;
mod shared;
mod slab;
mod staffing;
mod stall;
mod table;
mod tasks;
mod ticket;
mod token;
mod wait;
