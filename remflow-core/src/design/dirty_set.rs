//! A set of actors or cells, in order of insertion.

#[derive(Default)]
pub(crate) struct DirtySet {
    is_marked: Vec<bool>,
    marked: Vec<u32>,
}

impl DirtySet {
    pub fn new(owners: usize) -> Self {
        Self { is_marked: vec![false; owners], marked: Vec::new() }
    }

    #[inline]
    pub fn insert(&mut self, owner: u32) {
        if !std::mem::replace(&mut self.is_marked[owner as usize], true) {
            self.marked.push(owner);
        }
    }

    #[inline]
    pub fn has(&self, owner: u32) -> bool {
        self.is_marked[owner as usize]
    }

    pub fn owners(&self) -> &[u32] {
        &self.marked
    }

    pub fn clear(&mut self) {
        self.marked.drain(..).for_each(|owner| self.is_marked[owner as usize] = false);
    }
}
