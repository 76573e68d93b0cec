//! Strings. Each range builds its own.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};

use super::{FromParallelIterator, ParallelExtend};
use crate::iter::IntoParallelIterator;
use crate::iter::consumers::accumulate;

macro_rules! text {
    ($type:ty, $append:expr; $([$($lifetime:lifetime)?] $item:ty => $push:expr;)*) => {$(
        impl<$($lifetime)?> FromParallelIterator<$item> for $type {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> $type {
                let add = |text: &mut $type, item: $item| $push(text, &item);
                accumulate(items.into_par_iter(), <$type>::new, add, |mut left, right| {
                    $append(&mut left, &right);
                    left
                })
            }
        }

        impl<$($lifetime)?> ParallelExtend<$item> for $type {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                match <$type>::from_par_iter(items) {
                    text if self.capacity() == 0 => *self = text,
                    text => $append(self, &text),
                }
            }
        }
    )*};
}

text! { String, String::push_str;
    [] char => push_char;
    ['a] &'a char => push_char;
    ['a] &'a str => String::push_str;
    [] String => String::push_str;
    [] Box<str> => String::push_str;
    ['a] Cow<'a, str> => String::push_str;
}

text! { OsString, OsString::push;
    ['a] &'a OsStr => OsString::push;
    [] OsString => OsString::push;
    ['a] Cow<'a, OsStr> => OsString::push;
}

#[inline]
fn push_char(text: &mut String, letter: &char) {
    text.push(*letter);
}

impl<T: Send> FromParallelIterator<T> for Box<str>
where
    String: FromParallelIterator<T>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Box<str> {
        String::from_par_iter(items).into_boxed_str()
    }
}
