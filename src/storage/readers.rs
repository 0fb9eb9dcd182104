//! Who may read a file, so that what is made from it can be kept from everyone else.
//!
//! Only Unix modes are looked at. On Windows a new file takes the access list of its folder.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::path::Path;

/// Who may read something besides its owner.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has modes"))]
pub(crate) enum Readers {
    #[default]
    Everyone,
    /// The group with this id.
    Group(u32),
    Nobody,
}

impl Readers {
    /// Who may read this file, or enter this folder. What is not there keeps nobody out.
    pub fn of(path: &Path) -> Self {
        fs::metadata(path).map_or(Self::Everyone, |metadata| Self::from_mode(&metadata))
    }

    /// Those who are among both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, readers) | (readers, Self::Everyone) => readers,
            _ if self == other => self,
            _ => Self::Nobody,
        }
    }

    /// Takes all rights to a file or folder from anyone else. It never grants one.
    pub fn restrict(self, path: &Path) -> io::Result<()> {
        match self.narrowed(&fs::metadata(path)?) {
            Some(permissions) => fs::set_permissions(path, permissions),
            None => Ok(()),
        }
    }

    /// As [`Self::restrict`], for a file that is open.
    pub fn restrict_file(self, file: &File) -> io::Result<()> {
        match self.narrowed(&file.metadata()?) {
            Some(permissions) => file.set_permissions(permissions),
            None => Ok(()),
        }
    }
}

#[cfg(unix)]
impl Readers {
    const GROUP_BITS: u32 = 0o070;
    const OTHER_BITS: u32 = 0o007;

    fn from_mode(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let granted = metadata.mode() & if metadata.is_dir() { 0o111 } else { 0o444 };
        if granted & Self::OTHER_BITS != 0 {
            Self::Everyone
        } else if granted & Self::GROUP_BITS != 0 {
            Self::Group(metadata.gid())
        } else {
            Self::Nobody
        }
    }

    /// `None` if the permissions are narrow enough.
    fn narrowed(self, metadata: &Metadata) -> Option<Permissions> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        let withheld = match self {
            Self::Everyone => 0,
            Self::Group(group) if group == metadata.gid() => Self::OTHER_BITS,
            Self::Group(_) | Self::Nobody => Self::GROUP_BITS | Self::OTHER_BITS,
        };
        if metadata.mode() & withheld == 0 { None } else { Some(Permissions::from_mode(metadata.mode() & !withheld)) }
    }
}

#[cfg(not(unix))]
impl Readers {
    fn from_mode(_: &Metadata) -> Self {
        Self::Everyone
    }

    fn narrowed(self, _: &Metadata) -> Option<Permissions> {
        None
    }
}
