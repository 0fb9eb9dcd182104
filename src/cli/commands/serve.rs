use std::net::{SocketAddr, ToSocketAddrs};

use clap::Args;
use serde_json::json;

use crate::cli::service::Capturing;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::workspace::{Selection, Workspace};
use crate::{Warning, web};

#[derive(Args)]
pub(in crate::cli) struct Serve {
    /// Where to listen, as HOST:PORT. Port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value_t = Workspace::DEFAULT_ADDRESS, value_parser = address)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub capturing: Capturing,
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or("expected an address and a port, such as 127.0.0.1:8420")
}

impl Serve {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        self.run_with(context, |_| Ok(()))
    }

    /// `once_listening` runs when links can be made.
    pub fn run_with(&self, context: &Context, once_listening: impl FnOnce(&Workspace) -> Result<()>) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        let mut selections = vec![selection.clone()];
        if selection.world.is_none() && selection.map.is_none() && self.capturing.adapter.is_empty() {
            let others = workspace.worlds()?.into_iter().skip(1);
            selections.extend(others.map(|world| Selection { world: Some(world.name), ..selection.clone() }));
        }
        let service = self.capturing.prepare(context, selections)?;
        let launcher = service.launcher.clone();
        let worker = Box::new(move || launcher.sheltered(web::COMMAND));
        let address = web::start(context.reopen(), self.listen, worker, service.health.clone())?;
        context.warn(workspace.note_address(address)?);
        let site = workspace.site()?;
        if !address.ip().is_loopback() && !site.starts_with("https:") {
            out.warn_all(&[Warning::ServedInTheClear]);
        }
        once_listening(workspace)?;
        let has_staff = !workspace.staff()?.is_empty();
        out.result(&json!({ "address": address, "url": site }), |text| {
            text.line(format_args!("Serving on http://{address}"));
            if !has_staff {
                let add = text.command_line.quote("staff add NAME --role admin");
                text.line(format_args!("Nobody can sign in yet. {add} gives a link."));
            }
        });
        Ok(service.run())
    }
}
