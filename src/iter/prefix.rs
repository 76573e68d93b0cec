//! Prefix scans of slices.

pub(super) fn scan<T: Send + Sync>(slice: &mut [T], op: &(impl Fn(&T, &T) -> T + Sync)) {
    for index in 1..slice.len() {
        slice[index] = op(&slice[index - 1], &slice[index]);
    }
}
