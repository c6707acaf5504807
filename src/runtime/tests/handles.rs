//! A handle finds its own value and no other.

use crate::runtime::handles::{Handle, Table};
use std::collections::HashSet;

type Numbers = Table<usize, 0x5a01>;

#[test]
fn a_stale_handle_never_finds_the_slots_next_value() {
    let table = Numbers::new();
    let mut stale = Vec::new();
    for value in 0..100 {
        let handle = table.insert(value).unwrap();
        assert!(stale.iter().all(|&old| table.get(old).is_none() && table.remove(old).is_none()));
        assert_eq!(table.remove(handle), Some(value));
        assert!(handle.has_tag());
        stale.push(handle);
    }
}

#[test]
fn foreign_bits_find_nothing() {
    let table = Numbers::new();
    let live = table.insert(7).unwrap();
    let of_another_kind = Table::<usize, 0x5a02>::new().insert(7).unwrap();
    let pointer = &raw const table as u64;
    let near_misses = (0..64).map(|bit| live.0 ^ 1 << bit);
    for bits in near_misses.chain([0, u64::MAX, pointer, of_another_kind.0]) {
        assert_eq!(table.get(Handle(bits)), None, "{bits:#x}");
        assert_eq!(table.remove(Handle(bits)), None, "{bits:#x}");
    }
    assert_eq!(table.values(), [7]);
}

#[test]
fn threads_never_get_the_same_handle() {
    let table = Numbers::new();
    let fill = |first: usize| {
        let insert = |value| table.insert(value).unwrap();
        let mut kept = Vec::new();
        for value in first..first + 2000 {
            assert_eq!(table.remove(insert(value)), Some(value));
            kept.push((insert(value), value));
        }
        assert!(kept.iter().all(|&(handle, value)| table.get(handle) == Some(value)));
    };
    std::thread::scope(|scope| (0..4).for_each(|at| _ = scope.spawn(move || fill(at * 2000))));
    assert_eq!(table.values().into_iter().collect::<HashSet<_>>(), (0..8000).collect());
}
