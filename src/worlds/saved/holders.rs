//! Finds another process that has a file open.

use std::path::Path;

/// Such as "srcds_linux (process 812)". `None` also where the system does not tell, as of another user's processes.
///
/// Other mapledger commands do not count. They only read, since the world's lock keeps their writes out.
#[cfg(target_os = "linux")]
pub(super) fn holder_of(path: &Path) -> Option<String> {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let wanted = fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    // A game goes on writing to a file that was deleted under it.
    let deleted = crate::storage::local::beside(path, " (deleted)");
    for process in fs::read_dir("/proc").ok()?.flatten() {
        let Ok(id) = process.file_name().to_string_lossy().parse::<u32>() else { continue };
        let Ok(descriptors) = fs::read_dir(process.path().join("fd")) else { continue };
        let has_it_open = descriptors.flatten().any(|descriptor| {
            let Ok(target) = fs::read_link(descriptor.path()) else { return false };
            // In a container the folder has another path. Asking about other files could hang on a dead mount.
            let has_same_name = target.file_name() == path.file_name();
            target == deleted
                || has_same_name
                    && fs::metadata(descriptor.path()).is_ok_and(|found| Some((found.dev(), found.ino())) == wanted)
        });
        if has_it_open && id != std::process::id() {
            let name = fs::read_to_string(process.path().join("comm")).unwrap_or_default();
            if name.trim_end() != env!("CARGO_PKG_NAME") {
                return Some(format!("{} (process {id})", name.trim_end()));
            }
        }
    }
    None
}

#[cfg(not(target_os = "linux"))]
pub(super) fn holder_of(_: &Path) -> Option<String> {
    None
}
