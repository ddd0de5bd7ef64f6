//! `--profile`: reads what stubs have recorded. `docs/binaries.md` gives the format.

use crate::exec::cache::Key;
use crate::manifest::format::RECORD;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A module's kernels that were used, and whether each asked for more shared memory than it had.
pub type Uses = BTreeMap<String, bool>;

#[derive(Default)]
pub struct Profile {
    /// By the module's digest.
    modules: BTreeMap<String, Uses>,
    /// What was made at run time, by the identity of the file that loaded it and its digest.
    images: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
}

/// What an output embeds of one unit.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    All,
    /// Also its variables, and the kernels that must be beside them.
    Only(&'a Uses),
    Nothing,
}

impl<'a> Wanted<'a> {
    pub fn uses(self) -> Option<&'a Uses> {
        match self {
            Wanted::Only(uses) => Some(uses),
            Wanted::All | Wanted::Nothing => None,
        }
    }

    pub fn in_key(self, key: Key) -> Key {
        self.uses()
            .map_or(key, |uses| key.and(format!("{uses:?}").as_bytes()))
    }
}

impl Profile {
    pub fn read(directories: &[PathBuf]) -> Result<Profile, String> {
        let mut profile = Profile::default();
        for directory in directories {
            let shown = directory.display();
            let notes = fs::read_dir(directory.join(&*RECORD.to_string_lossy())).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => format!("{shown} has no record that this release can read; run a job with REFAT_RECORD={shown}"),
                _ => format!("{shown}: {error}"),
            })?;
            for note in notes {
                let path = note.map_err(|error| format!("{shown}: {error}"))?.path();
                profile
                    .add(&path)
                    .map_err(|error| format!("{}: {error}", path.display()))?;
            }
        }
        Ok(profile)
    }

    /// Other files are those that a stub is still writing.
    fn add(&mut self, path: &Path) -> io::Result<()> {
        let damaged = || {
            io::Error::other("this part of the record is damaged; delete it, and run the job again")
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".use") {
            let text = fs::read_to_string(path)?;
            let [digest, larger @ ("0" | "1"), kernel] = Vec::from_iter(text.lines())[..] else {
                return Err(damaged());
            };
            let uses = self.modules.entry(digest.to_owned()).or_default();
            if !kernel.is_empty() {
                *uses.entry(kernel.to_owned()).or_default() |= larger == "1";
            }
        } else if let Some((identity, digest)) =
            name.strip_suffix(".code").and_then(|it| it.split_once('-'))
        {
            let image = fs::read(path)?;
            if crate::manifest::digest([&image[..]]) != digest {
                return Err(damaged());
            }
            self.images
                .entry(identity.to_owned())
                .or_default()
                .insert(digest.to_owned(), image);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.modules.is_empty() && self.images.is_empty()
    }

    /// Tells two profiles apart.
    pub fn digest(&self) -> String {
        let images = Vec::from_iter(
            self.images
                .iter()
                .map(|(file, all)| (file, Vec::from_iter(all.keys()))),
        );
        crate::manifest::digest([format!("{:?}{images:?}", self.modules).as_bytes()])
    }

    pub fn wanted(&self, digest: impl FnOnce() -> String) -> Wanted<'_> {
        let uses = (!self.modules.is_empty()).then(|| self.modules.get(&digest()));
        uses.flatten().map_or(Wanted::Nothing, Wanted::Only)
    }

    /// The digest and content of what a file has loaded.
    pub fn images_of(&self, identity: &str) -> impl Iterator<Item = (&String, &Vec<u8>)> {
        self.images.get(identity).into_iter().flatten()
    }
}
