//! A recursion that just fits the original's stacks fits the stand-in's.

use std::hint::black_box;

const STACK: usize = 1 << 20;

#[inline(never)]
fn stack_address() -> usize {
    std::ptr::from_ref(black_box(&black_box(0u8))).addr()
}

macro_rules! shapes {
    ($module:ident, $library:ident) => {
        mod $module {
            use $library::*;

            /// Recurses so deep through one kind of call, and returns the stack address there.
            fn descend(shape: &str, depth: usize) -> usize {
                let mut address = 0;
                let mut next = || address = descend(shape, depth - 1);
                match shape {
                    _ if depth == 0 => return super::stack_address(),
                    "first" => _ = join(next, || ()),
                    "second" => _ = join_context(|_| (), |_| next()),
                    "scope" => scope(|s| s.spawn(|_| next())),
                    "fifo" => scope_fifo(|s| s.spawn_fifo(|_| next())),
                    _ => _ = join(yield_local, next),
                }
                address
            }

            /// The bytes of stack that the recursion takes.
            pub fn measure(shape: &str, depth: usize) -> usize {
                let builder = ThreadPoolBuilder::new().num_threads(1).stack_size(super::STACK);
                builder
                    .build()
                    .unwrap()
                    .install(|| descend(shape, 0).abs_diff(descend(shape, depth)))
            }
        }
    };
}
shapes!(original, stock);
shapes!(patched, rayon_core);

#[test]
fn deep_recursion_fits() {
    // With optimisation there is no margin, and a nested wait takes more than the original's.
    let waits = cfg!(debug_assertions).then_some("wait");
    for shape in ["first", "second", "scope", "fifo"].into_iter().chain(waits) {
        let depth = STACK * 9 / 10 / (original::measure(shape, 100) / 100);
        assert!(original::measure(shape, depth) > STACK * 8 / 10, "{shape} proves nothing");
        assert!(patched::measure(shape, depth) > depth, "{shape} does not recurse");
    }
}
