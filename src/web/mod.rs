//! `mapledger serve`'s web server. It only routes to a [`Workspace`], and serves the app in `app/`.
//!
//! `guard` lets only staff's own requests in, `session` signs them in, and `routes` says who may ask for what. All that
//! reads history or touches a world is an `errand` for one of the `workers`: a process that runs the `clerk`, and can be
//! ended. `plans` keeps the workers that hold a plan until it is confirmed. `health` is what the captures report.

mod assets;
mod cache;
mod clerk;
mod errand;
mod guard;
mod health;
mod params;
mod plans;
mod reply;
mod routes;
mod session;
mod views;
mod workers;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;

pub(crate) use clerk::run_errands;
pub(crate) use health::{Health, Outcome};
pub(crate) use workers::COMMAND;

use crate::Workspace;
use crate::error::{IoContext, Result};

/// What all requests share.
struct App {
    /// For signing in, and for what needs no store.
    workspace: Workspace,
    gate: guard::Gate,
    /// Two projects on one host must not share a cookie.
    cookie_name: String,
    workers: workers::Workers,
    cache: cache::Cache,
    plans: plans::Plans,
    health: Health,
}

/// Starts to serve in the background, for as long as the process runs. Gives where it listens.
pub(crate) fn start(
    workspace: Workspace,
    address: SocketAddr,
    worker: workers::Launch,
    health: Health,
) -> Result<SocketAddr> {
    let name = address.to_string();
    let listen = || {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        Ok((listener.local_addr()?, listener, runtime))
    };
    let (address, listener, runtime) = listen().when("listen on", Path::new(&name))?;
    let root = workspace.root()?.to_owned();
    let app = App {
        gate: guard::Gate::new(address, workspace.public_site()?),
        cookie_name: format!("mapledger_{:.8}", blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex().as_str()),
        workers: workers::Workers::new(worker),
        cache: cache::Cache::default(),
        plans: plans::Plans::default(),
        workspace,
        health,
    };
    let service = routes::router(Arc::new(app)).into_make_service_with_connect_info::<SocketAddr>();
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, service).await }));
    Ok(address)
}
