//! mapledger's own files.
//!
//! `durable` writes a file so that a crash leaves it whole, `format` reads and writes the files that travel between
//! projects, and `store` keeps a project's history, with its whole maps in `terrain` and who did what in
//! `activity`. `staff` has who may sign in. `readers` keeps them as private as their sources.
//! A `location` is a `local` file, or one on a server that is reached by `sftp`. `replica` keeps a backup of a database
//! at one.

pub(crate) mod activity;
pub(crate) mod clock;
pub(crate) mod durable;
pub(crate) mod format;
pub(crate) mod local;
pub(crate) mod location;
pub(crate) mod readers;
pub(crate) mod replica;
pub(crate) mod sftp;
pub(crate) mod staff;
pub(crate) mod store;
pub(crate) mod terrain;
