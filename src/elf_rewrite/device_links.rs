//! Which parts of relocatable device code belong to which device link.
//!
//! The file's data does not say: each link's list of parts is filled at run time. But the function
//! that adds a part to a list uses the part's wrapper, and it or its callee uses the link's.
//!
//! NVIDIA's device runtime (`cudadevrt`) is left out of its link, so only the kernels that call it
//! are refused.

use super::code::{Code, Use};
use super::dynamic::Pointers;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Link {
    pub wrapper: u64,
    pub part_list: u64,
}

/// For the wrapper of each part, the index of its link. `None` if the code does not settle it.
pub fn assign(
    code: &Code<'_>,
    pointers: &Pointers<'_, '_>,
    links: &[Link],
    parts: &[u64],
) -> Option<Vec<usize>> {
    let links = links.iter().enumerate();
    let link_at: FxHashMap<u64, usize> = links
        .flat_map(|(index, link)| [(link.wrapper, index), (link.part_list, index)])
        .collect();
    let part_at: FxHashMap<u64, usize> = parts.iter().copied().zip(0..).collect();

    let mut link_used_by = FxHashMap::default();
    let mut parts_used_by = Vec::new();
    for function in 0..code.functions.len() {
        let mut used = Vec::new();
        for reference in code.references(function) {
            if let Some(link) = link_at.get(&reference.target) {
                link_used_by.insert(function, *link);
            }
            // An optimised function reads the wrapper's pointer, or its address from the GOT.
            let targets = match reference.kind {
                Use::Address => [Some(reference.target), None],
                Use::Access => [
                    reference
                        .target
                        .checked_sub(crate::fatbin::Wrapper::FATBIN_OFFSET),
                    pointers.at(reference.target),
                ],
                Use::Call | Use::Jump => continue,
            };
            used.extend(targets.iter().filter_map(|it| part_at.get(it.as_ref()?)));
        }
        if !used.is_empty() {
            parts_used_by.push((function, used));
        }
    }

    let mut assigned = vec![None; parts.len()];
    for (function, used) in parts_used_by {
        let nearby = code.callees(function).chain([function]);
        let links: FxHashSet<usize> = nearby
            .filter_map(|it| link_used_by.get(&it))
            .copied()
            .collect();
        // Link-time optimisation may merge several parts' constructors, which then tell nothing.
        if let (1, Some(&link)) = (links.len(), links.iter().next()) {
            for part in used {
                let part: usize = part;
                if assigned[part]
                    .replace(link)
                    .is_some_and(|other| other != link)
                {
                    return None;
                }
            }
        }
    }
    assigned.into_iter().collect()
}
