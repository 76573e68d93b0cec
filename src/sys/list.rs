//! A list that only grows, and that threads read without a lock.

/// Items keep their address until the list is dropped.
pub(crate) struct List<T>(boxcar::Vec<Box<T>>, super::Mutex<()>);

impl<T> Default for List<T> {
    fn default() -> List<T> {
        List(boxcar::Vec::new(), super::Mutex::default())
    }
}

impl<T> List<T> {
    /// Adds the item that `make` builds from its index.
    pub(crate) fn push(&self, make: impl FnOnce(usize) -> T) -> &T {
        // One at a time, so that the items below `len` have no gap.
        let _pushing = self.1.lock();
        &self.0[self.0.push_with(|index| Box::new(make(index)))]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.count()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index).map(|item| &**item)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}
