//! One file for each protocol.

mod admission;
mod awaited;
mod callers;
mod closing;
mod deque;
mod flow;
mod front;
mod idle;
mod injector;
mod latch;
mod loops;
mod mailbox;
mod patch;
mod pause;
mod pending;
mod permits;
mod pool;
mod private;
mod slab;
mod staffing;
mod state;
mod steal;
mod tasks;
mod token;
mod wait;
mod waiters;
