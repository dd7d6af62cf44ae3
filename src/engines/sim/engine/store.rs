//! Records in reusable slots, which can also stand in a line. Everything is an index, so a clone is a plain copy.

use std::ops::{Index, IndexMut};

/// No record.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Slot<T> {
    record: T,
    before: u32,
    behind: u32,
}

#[derive(Clone, Debug)]
pub struct Store<T> {
    slots: Vec<Slot<T>>,
    first_free: u32,
    held: usize,
}

/// Records in the order that they joined. Any of them can leave at no cost.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub first: u32,
    pub last: u32,
}

impl Default for Line {
    fn default() -> Self {
        Self { first: NONE, last: NONE }
    }
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), first_free: NONE, held: 0 }
    }
}

impl<T> Store<T> {
    pub fn len(&self) -> usize {
        self.held
    }

    /// Every index is below this, those of removed records too.
    pub fn places(&self) -> usize {
        self.slots.len()
    }

    pub fn join_front(&mut self, line: &mut Line, id: u32) {
        let slot = &mut self.slots[id as usize];
        slot.before = NONE;
        slot.behind = line.first;
        *self.slots.get_mut(line.first as usize).map_or(&mut line.last, |first| &mut first.before) = id;
        line.first = id;
    }

    #[inline(always)]
    pub fn insert(&mut self, record: T) -> u32 {
        self.held += 1;
        let id = self.first_free;
        if let Some(slot) = self.slots.get_mut(id as usize) {
            self.first_free = slot.behind;
            slot.record = record;
            return id;
        }
        self.slots.push(Slot { record, before: NONE, behind: NONE });
        (self.slots.len() - 1) as u32
    }

    /// The record must not be in a line.
    #[inline(always)]
    pub fn remove(&mut self, id: u32) {
        self.held -= 1;
        self.slots[id as usize].behind = std::mem::replace(&mut self.first_free, id);
    }

    #[inline(always)]
    pub fn join(&mut self, line: &mut Line, id: u32) {
        let slot = &mut self.slots[id as usize];
        slot.before = line.last;
        slot.behind = NONE;
        *self.slots.get_mut(line.last as usize).map_or(&mut line.first, |last| &mut last.behind) = id;
        line.last = id;
    }

    #[inline(always)]
    pub fn leave(&mut self, line: &mut Line, id: u32) {
        let Slot { before, behind, .. } = self.slots[id as usize];
        *self.slots.get_mut(before as usize).map_or(&mut line.first, |slot| &mut slot.behind) = behind;
        *self.slots.get_mut(behind as usize).map_or(&mut line.last, |slot| &mut slot.before) = before;
    }
}

impl<T> Index<u32> for Store<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        &self.slots[id as usize].record
    }
}

impl<T> IndexMut<u32> for Store<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize].record
    }
}
