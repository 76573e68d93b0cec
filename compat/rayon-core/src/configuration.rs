//! The builder's deprecated predecessor, which is still part of rayon-core's interface.
#![allow(deprecated)]

use std::any::Any;
use std::error::Error;

use crate::{ThreadPool, ThreadPoolBuilder};

/// An older form of [`ThreadPoolBuilder`].
#[deprecated(note = "`ThreadPoolBuilder` replaces it")]
#[derive(Debug, Default)]
pub struct Configuration(ThreadPoolBuilder);

/// Passes each method on to the builder's of the same name.
macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty)?);)*) => {$(
        #[doc = concat!("See [`ThreadPoolBuilder::", stringify!($method), "`].")]
        pub fn $method(self $(, $argument: $type)?) -> Self {
            Configuration(self.0.$method($($argument)?))
        }
    )*};
}

impl Configuration {
    /// The default settings.
    pub fn new() -> Configuration {
        Configuration::default()
    }

    /// See [`ThreadPoolBuilder::build`].
    pub fn build(self) -> Result<ThreadPool, Box<dyn Error + 'static>> {
        Ok(self.0.build()?)
    }

    forward! {
        thread_name(closure: impl FnMut(usize) -> String + 'static);
        num_threads(num_threads: usize);
        panic_handler(handler: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static);
        stack_size(stack_size: usize);
        breadth_first();
        start_handler(handler: impl Fn(usize) + Send + Sync + 'static);
        exit_handler(handler: impl Fn(usize) + Send + Sync + 'static);
    }
}

/// See [`ThreadPoolBuilder::build_global`].
#[deprecated(note = "`ThreadPoolBuilder::build_global` replaces it")]
pub fn initialize(config: Configuration) -> Result<(), Box<dyn Error>> {
    Ok(config.0.build_global()?)
}

impl ThreadPool {
    /// See [`ThreadPoolBuilder::build`].
    #[deprecated(note = "`ThreadPoolBuilder::build` replaces it")]
    pub fn new(configuration: Configuration) -> Result<ThreadPool, Box<dyn Error>> {
        configuration.build()
    }
}
